// The part of spatial.h that the example uses. Every struct is blittable and passes by pointer, and no call takes a
// string, bool, array or delegate, which is what Unity's Burst asks of a DllImport.
using System;
using System.Runtime.InteropServices;

namespace Spatial
{
    /// <summary>spatial_match. An empty slot has OtherIndex -1 and infinite distances.</summary>
    public struct NeighborMatch
    {
        public int OtherIndex;
        public float DistanceToOrigin;
        public float DistanceToSurface;
    }

    public struct Allocator
    {
        public IntPtr Allocate, Release, User;
    }

    public unsafe struct Vectors
    {
        public float* X, Y, Z;
        public UIntPtr Stride;
    }

    public unsafe struct Floats
    {
        public float* Data;
        public UIntPtr Stride;
    }

    public unsafe struct Uints
    {
        public uint* Data;
        public UIntPtr Stride;
    }

    public unsafe struct Desc
    {
        public float CellSize;
        public int Backend;
        public Allocator Allocator;
        public fixed uint Reserved[29];
        public fixed float Period[3];
    }

    public unsafe struct Entities
    {
        public uint Count;
        public Vectors Position;
        public Uints Id;
        public Floats BodyRadius;
        public Uints Layers;
        public fixed uint Reserved[64];
    }

    public unsafe struct Query
    {
        public const uint BySurface = 1, SortById = 2, ExcludeRow = 4, PairsOnce = 8;

        public fixed float Position[3];
        public float Radius;
        public fixed float Heading[3];
        public float FovDegrees;
        public float BodyRadius;
        public uint Layers;
        public uint Exclude;
        public uint Flags;
        public IntPtr Score;
        public void* ScoreUser;
        public fixed uint Reserved[16];
    }

    public unsafe struct Askers
    {
        public uint Count;
        public Vectors Position;
        public Vectors Heading;
        public Floats Radius;
        public Floats BodyRadius;
        public Uints Layers;
        public Uints Exclude;
        public fixed uint Reserved[64];
    }

    public unsafe struct BatchDesc
    {
        public Allocator Allocator;
        public ulong MaxListIds;
        public fixed uint Reserved[16];
    }

    /// <summary>Lower scores rank first, and infinity rejects. Runs on many threads at once; must not throw.</summary>
    [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
    public unsafe delegate void ScoreFunction(void* user, uint asker, NeighborMatch* candidates, uint count,
                                              float* scores);

    public static unsafe class Native
    {
        const string Library = "spatial";
        const CallingConvention Cdecl = CallingConvention.Cdecl;

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern IntPtr spatial_status_text(int status);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int spatial_create(Desc* desc, IntPtr* grid);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern void spatial_destroy(IntPtr grid);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int spatial_build(IntPtr grid, Entities* entities, uint* badRow);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern void spatial_query_init(Query* query);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int spatial_batch_create(BatchDesc* desc, IntPtr* batch);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern void spatial_batch_destroy(IntPtr batch);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int spatial_plan_nearest(IntPtr batch, IntPtr grid, Query* query, Askers* askers, uint k,
                                                      NeighborMatch* matches);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern uint spatial_batch_job_count(IntPtr batch);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern int spatial_batch_run_job(IntPtr batch, uint job);
    }
}
