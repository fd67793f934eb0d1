using System;
using System.Collections.Generic;
using System.Linq;

namespace Spatial.Tests
{
    static class Expect
    {
        public static void That(bool condition, string what)
        {
            if (!condition) throw new InvalidOperationException("expected: " + what);
        }

        public static void Same<T>(IEnumerable<T> actual, params T[] expected) =>
            That(actual.SequenceEqual(expected), $"{string.Join(" ", expected)}, not {string.Join(" ", actual)}");

        public static void Indices(IEnumerable<NeighborMatch> matches, params int[] expected) =>
            Same(matches.Select(match => match.OtherIndex), expected);

        public static T Throws<T>(Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T exception)
            {
                return exception;
            }
            throw new InvalidOperationException("expected: " + typeof(T).Name);
        }
    }
}
