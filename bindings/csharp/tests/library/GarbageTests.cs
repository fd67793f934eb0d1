using System;
using System.Linq;
using System.Threading;

namespace Spatial.Tests
{
    /// <summary>
    /// A thread can count only its own allocations. So each worker counts from the score, and waits there for the
    /// others, which makes every one of them take part in every search.
    /// </summary>
    sealed class GarbageTests
    {
        const int WorkerCount = 3, Frames = 5, Rounds = 20;

        [ThreadStatic] static int lastSearchJoined;
        readonly long[] bytesByThread = new long[1024];
        int searchNumber, arrived;

        public void ASteadyFrameMakesNoGarbageOnAnyThread()
        {
            Agent[] askers = Scenes.Scatter(20000, 1), others = Scenes.Scatter(1000, 2);
            var matches = new NeighborMatch[askers.Length * 4];
            using var query = new NearestQuery(new Neighborhood(4, 1, 200), CountAndMeet, WorkerCount);
            using var earlier = new NearestQuery(new Neighborhood(4, 1), workerCount: WorkerCount);
            long BytesInFrames()
            {
                long before = Allocated();
                for (int frame = 0; frame < Frames; frame++)
                {
                    (searchNumber, arrived) = (searchNumber + 1, 0);
                    query.Find(askers, others, matches);
                    (searchNumber, arrived) = (searchNumber + 1, 0);
                    query.Schedule(askers, others, matches, earlier.Schedule(others, matches)).Complete();
                }
                return Allocated() - before;
            }

            Expect.That(BytesInFrames() > 0, "a count that sees the first frame start a thread");
            // The runtime allocates a few times, as when a thread first blocks. Garbage would show in every round.
            Expect.That(Enumerable.Range(0, Rounds).Any(_ => BytesInFrames() == 0), "a round without garbage");
        }

        long Allocated()
        {
            CountThisThread();
            long sum = 0;
            foreach (long bytes in bytesByThread) sum += bytes;
            return sum;
        }

        void CountThisThread() =>
            bytesByThread[Environment.CurrentManagedThreadId] = GC.GetAllocatedBytesForCurrentThread();

        float CountAndMeet(int i, in Agent asker, in Agent other, in NeighborMatch match)
        {
            if (lastSearchJoined == searchNumber) return 0;
            lastSearchJoined = searchNumber;
            CountThisThread();
            Interlocked.Increment(ref arrived);
            while (Volatile.Read(ref arrived) < WorkerCount) Thread.Sleep(1);
            return 0;
        }
    }
}
