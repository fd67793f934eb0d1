// Holds the C# example's structs to the C layouts, and its answers to a plain loop. Usage: CrowdTest LAYOUTS
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using Spatial;

static unsafe class CrowdTest
{
    const int K = 5;
    const float Radius = 2.5f;

    static readonly Dictionary<string, string> Renamed = new Dictionary<string, string>
    {
        ["NeighborMatch"] = "match",
        ["OtherIndex"] = "id",
        ["DistanceToOrigin"] = "distance",
        ["DistanceToSurface"] = "surface_distance",
    };

    static void Expect(bool condition, string what)
    {
        if (!condition) throw new Exception("failed: " + what);
    }

    static void ExpectThrow<T>(Action action, string what) where T : Exception
    {
        try { action(); }
        catch (T) { return; }
        Expect(false, what);
    }

    static string CName(string name) =>
        Renamed.ContainsKey(name) ? Renamed[name] : Regex.Replace(name, "(?<=.)[A-Z]", "_$0").ToLowerInvariant();

    static IEnumerable<string> Layout(Type type)
    {
        string name = "spatial_" + CName(type.Name);
        yield return $"{name} 0 {Marshal.SizeOf(type)}";
        foreach (FieldInfo field in type.GetFields(BindingFlags.Public | BindingFlags.Instance))
        {
            if (field.Name == "Reserved") continue; // later releases take their new fields from it
            int size = field.FieldType.IsPointer ? IntPtr.Size : Marshal.SizeOf(field.FieldType);
            yield return $"{name}.{CName(field.Name)} {Marshal.OffsetOf(type, field.Name)} {size}";
        }
    }

    static void StructsAreBlittableAndLaidOutAsInC(string[] layouts)
    {
        Type[] structs = typeof(Native).Assembly.GetExportedTypes()
            .Where(type => type.IsValueType && !type.IsNested && type != typeof(Agent)).ToArray();
        Expect(structs.Contains(typeof(Query)), "the structs are found");
        foreach (Type type in structs)
        {
            foreach (string line in Layout(type)) Expect(layouts.Contains(line), "C has the layout " + line);
            GCHandle.Alloc(Activator.CreateInstance(type), GCHandleType.Pinned).Free(); // throws unless blittable
        }
    }

    static float SquaredDistance(Agent a, Agent b)
    {
        float dx = b.X - a.X, dz = b.Z - a.Z;
        return (float)((float)(dx * dx) + (float)(dz * dz));
    }

    static NeighborMatch Match(Agent[] agents, int asker, int other)
    {
        float distance = (float)Math.Sqrt(SquaredDistance(agents[asker], agents[other]));
        float surface = (float)(distance - agents[asker].BodyRadius) - agents[other].BodyRadius;
        return new NeighborMatch { OtherIndex = other, DistanceToOrigin = distance, DistanceToSurface = surface };
    }

    static IEnumerable<NeighborMatch> PlainLoop(Agent[] agents, int asker, bool lineOfSight)
    {
        float far = float.PositiveInfinity;
        var empty = new NeighborMatch { OtherIndex = -1, DistanceToOrigin = far, DistanceToSurface = far };
        return Enumerable.Range(0, agents.Length)
            .Where(other => other != asker && !(lineOfSight && Crowd.WallBetween(agents[asker], agents[other])))
            .Select(other => Match(agents, asker, other))
            .Where(match => match.DistanceToOrigin <= Radius)
            .OrderBy(match => lineOfSight ? match.DistanceToSurface
                                          : SquaredDistance(agents[asker], agents[match.OtherIndex]))
            .Concat(Enumerable.Repeat(empty, K)).Take(K);
    }

    static void AnswersAreThoseOfAPlainLoop(bool lineOfSight)
    {
        Agent[] agents = Crowd.Scatter(3000, 100);
        var matches = new NeighborMatch[agents.Length * K];
        using (var search = new NeighborSearch { Radius = Radius })
        {
            if (lineOfSight) search.Score = Crowd.LineOfSight;
            search.FindNearest(agents, K, matches);
        }
        for (int i = 0; i < agents.Length; i++)
        {
            Expect(new ArraySegment<NeighborMatch>(matches, i * K, K).SequenceEqual(PlainLoop(agents, i, lineOfSight)),
                   $"row {i}, line of sight {lineOfSight}");
        }
    }

    static void AnAgentDoesNotSeeBehindItself()
    {
        Agent[] agents = { new Agent { HeadingZ = 1 }, new Agent { Z = -1 }, new Agent { Z = 3 } };
        var matches = new NeighborMatch[3];
        using (var search = new NeighborSearch { FovDegrees = 90 }) search.FindNearest(agents, 1, matches);
        Expect(matches[0].OtherIndex == 2 && matches[0].DistanceToOrigin == 3, "the agent ahead is found");
    }

    static void MisuseThrows()
    {
        var search = new NeighborSearch();
        var matches = new NeighborMatch[1];
        ExpectThrow<ArgumentException>(() => search.FindNearest(new Agent[2], 1, matches), "too few slots");
        Agent[] lost = { new Agent { X = float.NaN } };
        ExpectThrow<InvalidOperationException>(() => search.FindNearest(lost, 1, matches), "a NaN position");
        search.Dispose();
        ExpectThrow<ObjectDisposedException>(() => search.FindNearest(new Agent[1], 1, matches), "use after Dispose");
    }

    static void Main(string[] arguments)
    {
        StructsAreBlittableAndLaidOutAsInC(File.ReadAllLines(arguments[0]));
        AnswersAreThoseOfAPlainLoop(lineOfSight: false);
        AnswersAreThoseOfAPlainLoop(lineOfSight: true);
        AnAgentDoesNotSeeBehindItself();
        MisuseThrows();
    }
}
