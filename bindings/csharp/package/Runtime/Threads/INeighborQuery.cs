using System;

namespace Spatial
{
    /// <summary>
    /// Finds neighbours in the background. <see cref="NearestQuery"/> is one; implement it for another neighbourhood.
    /// Schedule returns at once, and nothing touches the arrays before the dependency has ended. From then until the
    /// handle completes, leave the agents unchanged and the matches unread.
    /// </summary>
    public interface INeighborQuery
    {
        /// <summary>Asker i gets this many slots, from matches[i * MaxNumNeighbors]: best first, then empty.</summary>
        int MaxNumNeighbors { get; }

        /// <summary>Each asker finds its neighbours among the others.</summary>
        QueryHandle Schedule(
            ReadOnlyMemory<Agent> askers, ReadOnlyMemory<Agent> others, Memory<NeighborMatch> matches,
            QueryHandle dependency = default);

        /// <summary>Each agent finds its neighbours in its own set, and never itself.</summary>
        QueryHandle Schedule(
            ReadOnlyMemory<Agent> agents, Memory<NeighborMatch> matches, QueryHandle dependency = default);
    }
}
