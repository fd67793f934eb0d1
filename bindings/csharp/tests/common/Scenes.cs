using System;
using System.Linq;

namespace Spatial.Tests
{
    static class Scenes
    {
        public static Agent[] Line(params float[] xs) => xs.Select(x => new Agent { X = x }).ToArray();

        public static Agent[] Scatter(int count, int seed)
        {
            var random = new Random(seed);
            float Centred(float width) => width * ((float)random.NextDouble() - 0.5f);
            return Enumerable.Range(0, count).Select(_ => new Agent
            {
                X = Centred(50),
                Y = Centred(4),
                Z = Centred(50),
                HeadingX = Centred(2),
                HeadingY = Centred(1),
                HeadingZ = Centred(2),
                BodyRadius = 0.4f + Centred(0.6f),
            }).ToArray();
        }

        /// <summary>Slots that no search would leave: index 99, at distance 0.</summary>
        public static NeighborMatch[] StaleSlots(int count) =>
            Enumerable.Repeat(new NeighborMatch { OtherIndex = 99 }, count).ToArray();
    }
}
