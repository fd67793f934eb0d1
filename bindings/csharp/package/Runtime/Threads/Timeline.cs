#nullable enable
using System;
using System.Collections.Generic;
using System.Runtime.ExceptionServices;
using System.Threading;
using System.Threading.Tasks;

namespace Spatial
{
    /// <summary>
    /// Numbers the searches of one query, which finish in order. A number then tells whether a search has ended,
    /// with no object for each.
    /// </summary>
    internal sealed class Timeline
    {
        readonly object gate = new object();
        readonly Dictionary<long, TaskCompletionSource<bool>> awaited =
            new Dictionary<long, TaskCompletionSource<bool>>();
        long issued, finished;

        // The end of a chain that only tickets hold, so a failure lives as long as someone can still ask for it.
        Failure lastFailure = new Failure();

        public bool IsIdle
        {
            get { lock (gate) return finished == issued; }
        }

        public Ticket Issue()
        {
            lock (gate) return new Ticket(this, ++issued, lastFailure);
        }

        /// <summary>Ends the oldest search that is under way.</summary>
        public void Finish(Exception? exception)
        {
            lock (gate)
            {
                finished++;
                if (exception != null)
                {
                    var failure = new Failure { Number = finished, Cause = ExceptionDispatchInfo.Capture(exception) };
                    lastFailure.Next = failure;
                    lastFailure = failure;
                }
                if (awaited.Remove(finished, out TaskCompletionSource<bool> source)) source.SetResult(true);
                Monitor.PulseAll(gate);
            }
        }

        public void WaitUntilIdle()
        {
            lock (gate) WaitFor(issued);
        }

        void WaitFor(long number)
        {
            lock (gate)
            {
                while (finished < number) Monitor.Wait(gate);
            }
        }

        bool HasFinished(long number)
        {
            lock (gate) return finished >= number;
        }

        Task WhenFinished(long number)
        {
            lock (gate)
            {
                if (finished >= number) return Task.CompletedTask;
                // Whoever awaits must go on elsewhere: not under the lock, nor on the thread that leads the searches.
                const TaskCreationOptions Elsewhere = TaskCreationOptions.RunContinuationsAsynchronously;
                awaited.TryAdd(number, new TaskCompletionSource<bool>(Elsewhere));
                return awaited[number].Task;
            }
        }

        internal sealed class Failure
        {
            public long Number;
            public ExceptionDispatchInfo? Cause;
            public Failure? Next;
        }

        internal readonly struct Ticket
        {
            readonly Timeline timeline;
            readonly long number;
            readonly Failure earlierFailure;

            public Ticket(Timeline timeline, long number, Failure earlierFailure)
            {
                this.timeline = timeline;
                this.number = number;
                this.earlierFailure = earlierFailure;
            }

            public bool IsFinished => timeline.HasFinished(number);

            public void WaitForTurn() => timeline.WaitFor(number - 1);

            public void Complete()
            {
                timeline.WaitFor(number);
                Failure? failure = earlierFailure;
                while (failure != null && failure.Number < number) failure = failure.Next;
                if (failure?.Number == number) failure.Cause!.Throw();
            }

            public async Task AsTask()
            {
                await timeline.WhenFinished(number).ConfigureAwait(false);
                Complete();
            }
        }
    }
}
