// Stand-ins for the Unity types that the package uses, with the signatures of Unity's scripting reference. Jobs run
// on the thread pool, and must keep Unity's rules for fields. The safety system is not modelled.
using System;
using System.Collections.Concurrent;
using System.Reflection;
using System.Threading.Tasks;
using Spatial.Tests;
using Unity.Collections.LowLevel.Unsafe;

namespace AOT
{
    [AttributeUsage(AttributeTargets.Method)]
    public sealed class MonoPInvokeCallbackAttribute : Attribute
    {
        public MonoPInvokeCallbackAttribute(Type type) => Type = type;

        public Type Type { get; }
    }
}

namespace Unity.Collections
{
    [AttributeUsage(AttributeTargets.Field)]
    public sealed class ReadOnlyAttribute : Attribute { }

    /// <summary>A view of a test's memory. The length is behind a pointer, as that of a deferred array is.</summary>
    public readonly unsafe struct NativeArray<T> where T : struct
    {
        [NativeDisableUnsafePtrRestriction] internal readonly void* Buffer;
        [NativeDisableUnsafePtrRestriction] readonly int* length;

        internal NativeArray(void* buffer, int* length)
        {
            Buffer = buffer;
            this.length = length;
        }

        public int Length => *length;
    }
}

namespace Unity.Collections.LowLevel.Unsafe
{
    [AttributeUsage(AttributeTargets.Field)]
    public sealed class NativeDisableUnsafePtrRestrictionAttribute : Attribute { }

    public static unsafe class NativeArrayUnsafeUtility
    {
        public static void* GetUnsafePtr<T>(this NativeArray<T> array) where T : struct => array.Buffer;

        public static void* GetUnsafeReadOnlyPtr<T>(this NativeArray<T> array) where T : struct => array.Buffer;
    }
}

namespace Unity.Jobs.LowLevel.Unsafe
{
    public static class JobsUtility
    {
        public static int JobWorkerCount => 3;
    }
}

namespace Unity.Jobs
{
    public interface IJob
    {
        void Execute();
    }

    public interface IJobParallelFor
    {
        void Execute(int index);
    }

    public readonly struct JobHandle
    {
        readonly Task? task;

        internal JobHandle(Task task) => this.task = task;

        public bool IsCompleted => Task.IsCompleted;

        internal Task Task => task ?? Task.CompletedTask;

        public static JobHandle CombineDependencies(JobHandle job0, JobHandle job1) =>
            new JobHandle(Task.WhenAll(job0.Task, job1.Task));

        public void Complete() => Task.Wait();
    }

    public static class JobExtensions
    {
        /// <summary>Unity logs what a job throws, and goes on to the jobs after it.</summary>
        internal static readonly ConcurrentQueue<Exception> Log = new ConcurrentQueue<Exception>();

        public static JobHandle Schedule<T>(this T job, JobHandle dependsOn = default) where T : struct, IJob =>
            Start(typeof(T), job.Execute, dependsOn);

        public static JobHandle Schedule<T>(
            this T job, int arrayLength, int innerloopBatchCount, JobHandle dependsOn = default)
            where T : struct, IJobParallelFor =>
            Start(typeof(T), () => Parallel.For(0, arrayLength, job.Execute), dependsOn);

        static JobHandle Start(Type job, Action execute, JobHandle dependsOn)
        {
            CheckFields(job);
            return new JobHandle(dependsOn.Task.ContinueWith(_ =>
            {
                try
                {
                    execute();
                }
                catch (Exception exception)
                {
                    Log.Enqueue(exception);
                }
            }, TaskScheduler.Default));
        }

        static void CheckFields(Type job)
        {
            const BindingFlags All = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
            foreach (FieldInfo field in job.GetFields(All))
            {
                Type type = field.FieldType;
                if (type.IsPointer || type == typeof(IntPtr))
                {
                    bool allowed = field.IsDefined(typeof(NativeDisableUnsafePtrRestrictionAttribute));
                    Expect.That(allowed, $"[NativeDisableUnsafePtrRestriction] on {job.Name}.{field.Name}");
                    continue;
                }
                Expect.That(type.IsValueType, $"no reference in {job.Name}.{field.Name}");
                if (!type.IsPrimitive) CheckFields(type);
            }
        }
    }
}
