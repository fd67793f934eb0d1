using System;
using System.Linq;

namespace Spatial.Tests
{
    sealed class GarbageTests
    {
        const int WorkerCount = 3, Frames = 200, Rounds = 20;

        // Each thread that scores notes its own count of allocated bytes, so the workers are measured too.
        static readonly long[] AllocatedByThread = new long[1024];

        public static void ASteadyFrameMakesNoGarbageOnAnyThread()
        {
            Agent[] askers = Scenes.Scatter(3000, 1), others = Scenes.Scatter(1000, 2);
            var matches = new NeighborMatch[askers.Length * 4];
            using var first = new NearestQuery(new Neighborhood(4, 1, 200), NoteAllocations, WorkerCount);
            using var second = new NearestQuery(new Neighborhood(4, 1), NoteAllocations, WorkerCount);
            long BytesInFrames()
            {
                long before = Allocated();
                for (int frame = 0; frame < Frames; frame++)
                {
                    first.Find(askers, others, matches);
                    second.Schedule(others, matches, first.Schedule(askers, others, matches)).Complete();
                }
                return Allocated() - before;
            }

            long start = Allocated();
            GC.KeepAlive(new object());
            Expect.That(Allocated() > start, "a count that sees one object");

            // The runtime allocates a few times, as when a thread first blocks. Garbage would show in every round.
            Expect.That(Enumerable.Range(0, Rounds).Any(_ => BytesInFrames() == 0), "a round without garbage");
        }

        static long Allocated()
        {
            NoteThisThread();
            long sum = 0;
            foreach (long bytes in AllocatedByThread) sum += bytes;
            return sum;
        }

        static void NoteThisThread() =>
            AllocatedByThread[Environment.CurrentManagedThreadId] = GC.GetAllocatedBytesForCurrentThread();

        static float NoteAllocations(int i, in Agent asker, in Agent other, in NeighborMatch match)
        {
            NoteThisThread();
            return match.DistanceToOrigin;
        }
    }
}
