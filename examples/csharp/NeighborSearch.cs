using System;
using System.Runtime.InteropServices;
using System.Threading.Tasks;
using static Spatial.Native;

namespace Spatial
{
    public struct Agent
    {
        public float X, Y, Z;
        public float HeadingX, HeadingY, HeadingZ;
        public float BodyRadius;
    }

    /// <summary>Finds the neighbours of every agent in an array. Keep one from frame to frame.</summary>
    public sealed unsafe class NeighborSearch : IDisposable
    {
        public float Radius = float.PositiveInfinity;
        public float FovDegrees = 360;

        /// <summary>A neighbourhood of your own, or null to rank by distance. Its `user` is the Agent array.</summary>
        public ScoreFunction Score;

        IntPtr grid, batch;

        public NeighborSearch()
        {
            fixed (IntPtr* newGrid = &grid, newBatch = &batch)
            {
                Check(spatial_create(null, newGrid));
                Check(spatial_batch_create(null, newBatch));
            }
        }

        /// <summary>Writes the best k for agent i, best first, to matches[i * k] and onward.</summary>
        public void FindNearest(Agent[] agents, int k, NeighborMatch[] matches)
        {
            if (grid == IntPtr.Zero) throw new ObjectDisposedException(nameof(NeighborSearch));
            if (k < 0 || matches.Length < (long)agents.Length * k)
                throw new ArgumentException("matches needs k slots for each agent", nameof(matches));
            if (agents.Length == 0 || k == 0) return;

            // The jobs read and write the arrays themselves, so these stay pinned until the last has run.
            ScoreFunction score = Score;
            fixed (Agent* first = agents)
            fixed (NeighborMatch* output = matches)
            {
                var bodies = new Floats { Data = &first->BodyRadius, Stride = (UIntPtr)sizeof(Agent) };
                var entities = new Entities
                {
                    Count = (uint)agents.Length,
                    Position = View(&first->X),
                    BodyRadius = bodies,
                };
                Check(spatial_build(grid, &entities, null));

                Query query;
                spatial_query_init(&query);
                query.Radius = Radius;
                query.FovDegrees = FovDegrees;
                query.Flags = Query.ExcludeRow;
                query.Score = score == null ? IntPtr.Zero : Marshal.GetFunctionPointerForDelegate(score);
                query.ScoreUser = first;
                var askers = new Askers
                {
                    Count = entities.Count,
                    Position = entities.Position,
                    Heading = View(&first->HeadingX),
                    BodyRadius = bodies,
                };
                Check(spatial_plan_nearest(batch, grid, &query, &askers, (uint)k, output));
                Parallel.For(0, (int)spatial_batch_job_count(batch), RunJob);
            }
            GC.KeepAlive(score); // a function pointer does not keep its delegate alive
        }

        public void Dispose()
        {
            spatial_batch_destroy(batch);
            spatial_destroy(grid);
            batch = grid = IntPtr.Zero;
        }

        void RunJob(int job) => Check(spatial_batch_run_job(batch, (uint)job));

        static Vectors View(float* x) => new Vectors { X = x, Y = x + 1, Z = x + 2, Stride = (UIntPtr)sizeof(Agent) };

        static void Check(int status)
        {
            if (status < 0) throw new InvalidOperationException(Marshal.PtrToStringAnsi(spatial_status_text(status)));
        }
    }
}
