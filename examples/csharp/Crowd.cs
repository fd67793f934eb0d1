// A crowd on both sides of a wall: first the nearest in view, then only those that the wall does not hide.
using System;
using System.Linq;
using Spatial;

public static unsafe class Crowd
{
    const int K = 6;

    public static Agent[] Scatter(int count, float width)
    {
        var random = new Random(1);
        Func<float> centred = () => (float)random.NextDouble() - 0.5f;
        return Enumerable.Range(0, count).Select(_ => new Agent
        {
            X = width * centred(),
            Z = width * centred(),
            HeadingX = centred(),
            HeadingZ = centred(),
            BodyRadius = 0.3f + 0.2f * centred(),
        }).ToArray();
    }

    /// <summary>The custom neighbourhood: the wall at x = 0 hides, and the closest bodies rank first.</summary>
    public static void LineOfSight(void* user, uint asker, NeighborMatch* candidates, uint count, float* scores)
    {
        var agents = (Agent*)user;
        for (uint i = 0; i < count; i++)
        {
            bool hidden = WallBetween(agents[asker], agents[candidates[i].OtherIndex]);
            scores[i] = hidden ? float.PositiveInfinity : candidates[i].DistanceToSurface;
        }
    }

    public static bool WallBetween(Agent a, Agent b) => (a.X < 0) != (b.X < 0);

    static void Report(string title, Agent[] agents, NeighborMatch[] matches)
    {
        int[] filled = Enumerable.Range(0, matches.Length).Where(slot => matches[slot].OtherIndex >= 0).ToArray();
        int throughWall = filled.Count(slot => WallBetween(agents[slot / K], agents[matches[slot].OtherIndex]));
        Console.WriteLine($"{title}: {filled.Length} matches, {throughWall} through the wall");
    }

    static void Main()
    {
        Agent[] agents = Scatter(20000, 200);
        var matches = new NeighborMatch[agents.Length * K];
        using (var search = new NeighborSearch { Radius = 5, FovDegrees = 200 })
        {
            search.FindNearest(agents, K, matches);
            Report("In view", agents, matches);

            search.Score = LineOfSight;
            search.FindNearest(agents, K, matches);
            Report("In line of sight", agents, matches);
        }
    }
}
