#nullable enable
using System;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;
using System.Threading;
using Spatial.Interop;
using static Spatial.Interop.Native;
using static Spatial.SpatialException;

namespace Spatial
{
    /// <summary>
    /// A search in three steps, for any scheduler: Plan on one thread, Work on any number, Finish on one.
    /// Only Finish throws, so a scheduler runs all three whatever happens.
    /// </summary>
    internal sealed unsafe class Search : IDisposable
    {
        // A field, because a function pointer does not keep its delegate alive.
        static readonly spatial_score_fn ScoreDelegate = ScoreCandidates;
        static readonly IntPtr ScorePointer = Marshal.GetFunctionPointerForDelegate(ScoreDelegate);

        readonly NeighborScore? score;
        readonly spatial_grid* grid;
        readonly spatial_batch* batch;

        SearchRequest request;
        int jobsClaimed;
        bool skipped;
        Exception? failure;

        public Search(NeighborScore? score)
        {
            spatial_grid* newGrid;
            spatial_batch* newBatch;
            Check(spatial_create(null, &newGrid));
            int status = spatial_batch_create(null, &newBatch);
            if (status < 0) spatial_destroy(newGrid);
            Check(status);

            this.score = score;
            grid = newGrid;
            batch = newBatch;
            Pointer = (void*)GCHandle.ToIntPtr(GCHandle.Alloc(this));
        }

        /// <summary>Stands for this object where no reference may go: in C, and in a Unity job.</summary>
        public void* Pointer { get; }

        public int JobCount { get; private set; }

        public static Search At(void* pointer) => (Search)GCHandle.FromIntPtr((IntPtr)pointer).Target;

        public void Plan(in SearchRequest next)
        {
            request = next;
            JobCount = jobsClaimed = 0;
            skipped = false;
            failure = null;
            try
            {
                request.CheckSizes();
                BuildGrid();
                PlanBatch();
                JobCount = (int)spatial_batch_job_count(batch);
            }
            catch (Exception exception)
            {
                failure = exception;
            }
        }

        /// <summary>Runs jobs until none is left, so the number of workers need not follow that of jobs.</summary>
        public void Work()
        {
            for (int job; (job = Interlocked.Increment(ref jobsClaimed) - 1) < JobCount;)
            {
                Note(spatial_batch_run_job(batch, (uint)job));
            }
        }

        /// <summary>Throws the first failure, with all rows emptied. Skipped askers leave the other rows.</summary>
        public void Finish()
        {
            if (failure != null)
            {
                request.EmptyMatches();
                ExceptionDispatchInfo.Throw(failure);
            }
            if (skipped) throw new SpatialException(SPATIAL_SKIPPED);
        }

        /// <summary>Call once, with no search under way.</summary>
        public void Dispose()
        {
            spatial_batch_destroy(batch);
            spatial_destroy(grid);
            GCHandle.FromIntPtr((IntPtr)Pointer).Free();
        }

        void BuildGrid()
        {
            var entities = new spatial_entities { count = (uint)request.OtherCount };
            if (request.OtherCount > 0)
            {
                entities.position = Vectors(&request.Others->X);
                entities.body_radius = Floats(&request.Others->BodyRadius);
            }
            uint badRow = SPATIAL_NONE;
            int status = spatial_build(grid, &entities, &badRow);
            if (status < 0) throw new SpatialException(status, badRow == SPATIAL_NONE ? "" : $"Agent {badRow}: ");
        }

        void PlanBatch()
        {
            Neighborhood neighborhood = request.Neighborhood;
            spatial_query query;
            spatial_query_init(&query);
            query.radius = neighborhood.Radius;
            query.fov_degrees = neighborhood.FovDegrees;
            if (neighborhood.BySurface) query.flags |= SPATIAL_BY_SURFACE;
            if (neighborhood.ScoreOnlyFilters) query.flags |= SPATIAL_SCORE_FILTERS;
            if (request.OneSet) query.flags |= SPATIAL_EXCLUDE_ROW;
            if (score != null)
            {
                query.score = ScorePointer;
                query.score_user = Pointer;
            }

            var askers = new spatial_askers { count = (uint)request.AskerCount };
            if (request.AskerCount > 0)
            {
                askers.position = Vectors(&request.Askers->X);
                askers.heading = Vectors(&request.Askers->HeadingX);
                askers.body_radius = Floats(&request.Askers->BodyRadius);
            }
            uint k = (uint)neighborhood.MaxNumNeighbors;
            Note(spatial_plan_nearest(batch, grid, &query, &askers, k, (spatial_match*)request.Matches));
        }

        void Note(int status)
        {
            if (status == SPATIAL_SKIPPED) skipped = true;
            if (status < 0) Fail(new SpatialException(status));
        }

        void Fail(Exception exception) => Interlocked.CompareExchange(ref failure, exception, null);

        static spatial_vectors Vectors(float* x) =>
            new spatial_vectors { x = x, y = x + 1, z = x + 2, stride = (nuint)sizeof(Agent) };

        static spatial_floats Floats(float* first) =>
            new spatial_floats { data = first, stride = (nuint)sizeof(Agent) };

        // IL2CPP lets C call only static methods with this attribute. No exception may unwind through the C frames.
#if UNITY_2021_3_OR_NEWER
        [AOT.MonoPInvokeCallback(typeof(spatial_score_fn))]
#endif
        static void ScoreCandidates(void* user, uint asker, spatial_match* candidates, uint count, float* scores)
        {
            Search search = At(user);
            if (!search.TryScore((int)asker, (NeighborMatch*)candidates, count, scores))
            {
                new Span<float>(scores, (int)count).Clear(); // any will do: the answers are thrown away
            }
        }

        bool TryScore(int asker, NeighborMatch* candidates, uint count, float* scores)
        {
            if (Volatile.Read(ref failure) != null) return false; // one exception, not one for each asker
            try
            {
                for (uint i = 0; i < count; i++)
                {
                    ref readonly Agent other = ref request.Others[candidates[i].OtherIndex];
                    scores[i] = score!(asker, in request.Askers[asker], in other, in candidates[i]);
                }
                return true;
            }
            catch (Exception exception)
            {
                Fail(exception);
                return false;
            }
        }
    }
}
