using System;
using System.Threading;

namespace Spatial
{
    /// <summary>
    /// A fixed number of workers for one search: the thread that calls Run, and helpers that sleep between runs.
    /// They are threads of their own because .NET Standard's pool makes garbage for each item.
    /// </summary>
    internal sealed class Workers : IDisposable
    {
        readonly Search search;
        readonly Thread[] helpers;
        readonly SemaphoreSlim start = new SemaphoreSlim(0), done = new SemaphoreSlim(0);
        volatile bool stopping;

        public Workers(Search search, int count)
        {
            this.search = search;
            helpers = new Thread[count - 1];
            for (int i = 0; i < helpers.Length; i++) helpers[i] = StartThread(Help);
        }

        public static Thread StartThread(ThreadStart body)
        {
            var thread = new Thread(body) { Name = "Spatial worker", IsBackground = true };
            thread.Start();
            return thread;
        }

        public void Run(in SearchRequest request)
        {
            search.Plan(request);
            int woken = Math.Min(helpers.Length, search.JobCount - 1);
            if (woken > 0) start.Release(woken);
            search.Work();
            for (int i = 0; i < woken; i++) done.Wait();
            search.Finish();
        }

        public void Dispose()
        {
            stopping = true;
            if (helpers.Length > 0) start.Release(helpers.Length);
            foreach (Thread helper in helpers) helper.Join();
            start.Dispose();
            done.Dispose();
        }

        void Help()
        {
            for (start.Wait(); !stopping; start.Wait())
            {
                search.Work();
                done.Release();
            }
        }
    }
}
