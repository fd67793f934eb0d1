using System;

namespace Spatial
{
    /// <summary>The arguments of one search. The arrays must not move or change until it has finished.</summary>
    internal unsafe struct SearchRequest
    {
        public Neighborhood Neighborhood;
        public Agent* Askers, Others;
        public int AskerCount, OtherCount;
        public NeighborMatch* Matches;
        public int MatchCapacity;

        /// <summary>The askers are the others, and none finds itself.</summary>
        public bool OneSet;

        readonly long MatchCount => (long)AskerCount * Neighborhood.MaxNumNeighbors;

        public readonly void CheckSizes()
        {
            int k = Neighborhood.MaxNumNeighbors;
            if (k < 0) throw new ArgumentException($"MaxNumNeighbors is {k}, and must not be negative.");
            if (MatchCapacity < MatchCount)
            {
                throw new ArgumentException(
                    $"{AskerCount} askers with {k} slots each need {MatchCount} matches, not {MatchCapacity}.");
            }
        }

        /// <summary>After a failure, so that nobody steers by the previous frame's answers.</summary>
        public readonly void EmptyMatches() =>
            new Span<NeighborMatch>(Matches, (int)Math.Clamp(MatchCount, 0, MatchCapacity)).Fill(NeighborMatch.Empty);
    }
}
