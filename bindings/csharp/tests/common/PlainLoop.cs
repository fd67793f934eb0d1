using System;
using System.Collections.Generic;
using System.Linq;

namespace Spatial.Tests
{
    /// <summary>The answers by the rules at the top of spatial.h, from a loop over everyone.</summary>
    static class PlainLoop
    {
        /// <summary>Row i, or null where a candidate is so near the cone's edge that it may or may not count.</summary>
        public static NeighborMatch[]? Row(
            Neighborhood neighborhood, NeighborScore? score, Agent[] askers, Agent[]? others, int i)
        {
            Agent asker = askers[i];
            var found = new List<(float Rank, NeighborMatch Match)>();
            for (int j = 0; j < (others ?? askers).Length; j++)
            {
                if (others == null && j == i) continue;
                Agent other = (others ?? askers)[j];
                float dx = other.X - asker.X, dy = other.Y - asker.Y, dz = other.Z - asker.Z;
                float d2 = (float)((float)(dx * dx) + (float)(dy * dy)) + (float)(dz * dz); // each cast rounds
                float distance = MathF.Sqrt(d2), surface = (float)(distance - asker.BodyRadius) - other.BodyRadius;
                if ((neighborhood.BySurface ? surface : distance) > neighborhood.Radius) continue;

                double outside = DegreesFromHeading(asker, dx, dy, dz) - neighborhood.FovDegrees / 2;
                if (neighborhood.FovDegrees < 360 && outside > -0.01 && outside < 0.11) return null;
                if (outside > 0) continue;

                NeighborMatch match = default;
                (match.OtherIndex, match.DistanceToOrigin, match.DistanceToSurface) = (j, distance, surface);
                float plainRank = neighborhood.BySurface ? surface : d2;
                float rank = score?.Invoke(i, asker, other, match) ?? plainRank;
                if (rank < float.PositiveInfinity) found.Add((neighborhood.ScoreOnlyFilters ? plainRank : rank, match));
            }
            int k = neighborhood.MaxNumNeighbors;
            return found.OrderBy(hit => hit.Rank).Select(hit => hit.Match)
                .Concat(Enumerable.Repeat(NeighborMatch.Empty, k)).Take(k).ToArray();
        }

        static double DegreesFromHeading(Agent asker, double dx, double dy, double dz)
        {
            double x = asker.HeadingX, y = asker.HeadingY, z = asker.HeadingZ;
            double lengths = Math.Sqrt((x * x + y * y + z * z) * (dx * dx + dy * dy + dz * dz));
            return Math.Acos(Math.Clamp((x * dx + y * dy + z * dz) / lengths, -1, 1)) * 180 / Math.PI;
        }
    }
}
