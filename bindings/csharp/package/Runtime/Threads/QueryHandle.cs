#nullable enable
using System.Threading.Tasks;

namespace Spatial
{
    /// <summary>
    /// A scheduled search, or any Task. Unlike a Task it makes no garbage, and unlike a ValueTask it may be waited for
    /// any number of times, from any thread. The default handle is complete.
    /// </summary>
    public readonly struct QueryHandle
    {
        readonly Task? task;
        readonly Timeline.Ticket? ticket;

        public QueryHandle(Task task) : this() => this.task = task;

        internal QueryHandle(Timeline.Ticket ticket) : this() => this.ticket = ticket;

        /// <summary>Whether it has ended, well or not.</summary>
        public bool IsCompleted => ticket?.IsFinished ?? task?.IsCompleted ?? true;

        public static implicit operator QueryHandle(Task task) => new QueryHandle(task);

        /// <summary>Waits for the end, and throws what the search or its dependency threw.</summary>
        public void Complete()
        {
            ticket?.Complete();
            task?.GetAwaiter().GetResult();
        }

        /// <summary>For await. This allocates.</summary>
        public Task AsTask() => ticket?.AsTask() ?? task ?? Task.CompletedTask;
    }
}
