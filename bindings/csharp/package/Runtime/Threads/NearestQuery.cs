#nullable enable
using System;
using System.Buffers;
using System.Collections.Generic;
using System.Threading;

namespace Spatial
{
    /// <summary>
    /// Finds the nearest neighbours of every asker, on a fixed number of threads. Keep it from frame to frame, and
    /// dispose of it: it owns native memory and its threads. Its searches run in the order of the calls.
    /// </summary>
    public sealed unsafe class NearestQuery : INeighborQuery, IDisposable
    {
        readonly Search search;
        readonly Workers workers;
        readonly Timeline timeline = new Timeline();

        readonly object gate = new object(); // guards the three below
        readonly Queue<Scheduled> queue = new Queue<Scheduled>();
        Thread? leader;
        bool disposed;

        /// <param name="neighborhood">The first value of <see cref="Neighborhood"/>.</param>
        /// <param name="score">Null ranks by distance.</param>
        /// <param name="workerCount">The threads that share a search; 0 is one for each processor.</param>
        public NearestQuery(Neighborhood neighborhood, NeighborScore? score = null, int workerCount = 0)
        {
            if (workerCount < 0) throw new ArgumentOutOfRangeException(nameof(workerCount));
            Neighborhood = neighborhood;
            search = new Search(score);
            workers = new Workers(search, workerCount > 0 ? workerCount : Environment.ProcessorCount);
        }

        /// <summary>Each call takes a copy, so a change leaves scheduled searches alone.</summary>
        public Neighborhood Neighborhood { get; set; }

        public int MaxNumNeighbors => Neighborhood.MaxNumNeighbors;

        /// <summary>Each asker finds its neighbours among the others, now. The caller is one of the workers.</summary>
        public void Find(ReadOnlySpan<Agent> askers, ReadOnlySpan<Agent> others, Span<NeighborMatch> matches) =>
            Find(askers, others, matches, oneSet: false);

        /// <summary>Each agent finds its neighbours in its own set, now, and never itself.</summary>
        public void Find(ReadOnlySpan<Agent> agents, Span<NeighborMatch> matches) =>
            Find(agents, agents, matches, oneSet: true);

        public QueryHandle Schedule(
            ReadOnlyMemory<Agent> askers, ReadOnlyMemory<Agent> others, Memory<NeighborMatch> matches,
            QueryHandle dependency = default) => Schedule(askers, others, matches, dependency, oneSet: false);

        public QueryHandle Schedule(
            ReadOnlyMemory<Agent> agents, Memory<NeighborMatch> matches, QueryHandle dependency = default) =>
            Schedule(agents, agents, matches, dependency, oneSet: true);

        /// <summary>Waits for the scheduled searches first, and so for their dependencies.</summary>
        public void Dispose()
        {
            lock (gate)
            {
                if (disposed) return;
                disposed = true;
                Monitor.Pulse(gate);
            }
            timeline.WaitUntilIdle();
            leader?.Join();
            workers.Dispose();
            search.Dispose();
        }

        void Find(ReadOnlySpan<Agent> askers, ReadOnlySpan<Agent> others, Span<NeighborMatch> matches, bool oneSet)
        {
            SearchRequest request = NewRequest(askers.Length, others.Length, matches.Length, oneSet);
            lock (gate)
            {
                ThrowIfDisposed();
                if (!timeline.IsIdle) throw new InvalidOperationException("Complete this query's last search first.");
                timeline.Issue();
            }
            try
            {
                fixed (Agent* firstAsker = askers, firstOther = others)
                fixed (NeighborMatch* firstMatch = matches)
                {
                    request.Askers = firstAsker;
                    request.Others = firstOther;
                    request.Matches = firstMatch;
                    workers.Run(request);
                }
            }
            finally
            {
                timeline.Finish(null);
            }
        }

        QueryHandle Schedule(
            ReadOnlyMemory<Agent> askers, ReadOnlyMemory<Agent> others, Memory<NeighborMatch> matches,
            QueryHandle dependency, bool oneSet)
        {
            var next = new Scheduled
            {
                Request = NewRequest(askers.Length, others.Length, matches.Length, oneSet),
                Askers = askers,
                Others = others,
                Matches = matches,
                Dependency = dependency,
            };
            lock (gate)
            {
                ThrowIfDisposed();
                leader ??= Workers.StartThread(Lead);
                next.Ticket = timeline.Issue();
                queue.Enqueue(next);
                Monitor.Pulse(gate);
            }
            return new QueryHandle(next.Ticket);
        }

        SearchRequest NewRequest(int askerCount, int otherCount, int matchCapacity, bool oneSet)
        {
            var request = new SearchRequest
            {
                Neighborhood = Neighborhood,
                AskerCount = askerCount,
                OtherCount = otherCount,
                MatchCapacity = matchCapacity,
                OneSet = oneSet,
            };
            request.CheckSizes();
            return request;
        }

        void ThrowIfDisposed()
        {
            if (disposed) throw new ObjectDisposedException(nameof(NearestQuery));
        }

        /// <summary>The thread that waits for each dependency in the caller's place, and is then a worker.</summary>
        void Lead()
        {
            while (TryTake(out Scheduled next))
            {
                next.Ticket.WaitForTurn(); // a Find may be under way
                Exception? failure = null;
                try
                {
                    Run(next);
                }
                catch (Exception exception)
                {
                    failure = exception;
                }
                timeline.Finish(failure);
            }
        }

        bool TryTake(out Scheduled next)
        {
            lock (gate)
            {
                while (queue.Count == 0 && !disposed) Monitor.Wait(gate);
                return queue.TryDequeue(out next);
            }
        }

        void Run(in Scheduled next)
        {
            using MemoryHandle askers = next.Askers.Pin(), others = next.Others.Pin(), matches = next.Matches.Pin();
            SearchRequest request = next.Request;
            request.Askers = (Agent*)askers.Pointer;
            request.Others = (Agent*)others.Pointer;
            request.Matches = (NeighborMatch*)matches.Pointer;
            try
            {
                next.Dependency.Complete();
            }
            catch
            {
                request.EmptyMatches();
                throw;
            }
            workers.Run(request);
        }

        struct Scheduled
        {
            public SearchRequest Request;
            public ReadOnlyMemory<Agent> Askers, Others;
            public Memory<NeighborMatch> Matches;
            public QueryHandle Dependency;
            public Timeline.Ticket Ticket;
        }
    }
}
