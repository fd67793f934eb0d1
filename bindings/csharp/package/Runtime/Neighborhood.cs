// What a search takes and gives.
namespace Spatial
{
    /// <summary>One entity of a set. Its index is its place in the array.</summary>
    public struct Agent
    {
        public float X, Y, Z;

        /// <summary>Where it looks when it asks, of any length. With a zero heading it sees all around.</summary>
        public float HeadingX, HeadingY, HeadingZ;

        public float BodyRadius;
    }

    /// <summary>One slot of an answer.</summary>
    public struct NeighborMatch
    {
        /// <summary>The neighbour's index in the set that was searched, or -1 in an empty slot.</summary>
        public int OtherIndex;

        /// <summary>From centre to centre.</summary>
        public float DistanceToOrigin;

        /// <summary>DistanceToOrigin less both body radii: negative where the bodies overlap.</summary>
        public float DistanceToSurface;

        public static NeighborMatch Empty => new NeighborMatch
        {
            OtherIndex = -1,
            DistanceToOrigin = float.PositiveInfinity,
            DistanceToSurface = float.PositiveInfinity,
        };
    }

    /// <summary>Who counts as a neighbour. The constructor sets the defaults.</summary>
    public struct Neighborhood
    {
        /// <summary>Asker i gets this many slots, from matches[i * MaxNumNeighbors]: best first, then empty.</summary>
        public int MaxNumNeighbors;

        /// <summary>The greatest distance, inclusive.</summary>
        public float Radius;

        /// <summary>The full angle of the cone around an asker's heading, up to 360.</summary>
        public float FovDegrees;

        /// <summary>Range and rank go by DistanceToSurface. Radius may then be 0 or negative.</summary>
        public bool BySurface;

        /// <summary>A score only accepts or rejects. Rank stays by distance, so a search can end early.</summary>
        public bool ScoreOnlyFilters;

        public Neighborhood(int maxNumNeighbors, float radius = float.PositiveInfinity, float fovDegrees = 360)
        {
            this = default;
            MaxNumNeighbors = maxNumNeighbors;
            Radius = radius;
            FovDegrees = fovDegrees;
        }
    }

    /// <summary>
    /// Ranks a candidate that is in range and in view: lower comes first, and infinity or NaN rejects it.
    /// Runs on many threads at once, and must not call the query that it belongs to.
    /// </summary>
    public delegate float NeighborScore(int askerIndex, in Agent asker, in Agent other, in NeighborMatch match);
}
