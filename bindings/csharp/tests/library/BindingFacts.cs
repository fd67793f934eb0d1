using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Spatial.Interop;

namespace Spatial.Tests
{
    /// <summary>Spatial.Interop, by reflection, in the lines of <see cref="HeaderFacts"/>.</summary>
    static class BindingFacts
    {
        public static IEnumerable<Type> Types => typeof(Native).Assembly.GetExportedTypes()
            .Where(type => type.Namespace == "Spatial.Interop" && !type.IsNested);

        public static IEnumerable<MethodInfo> Functions =>
            typeof(Native).GetMethods(BindingFlags.Public | BindingFlags.Static);

        public static IEnumerable<string> All => typeof(Native).GetFields().Select(Constant)
            .Concat(Functions.Select(function => "function " + Signature(function.Name, function)))
            .Concat(Types.Where(type => type.IsValueType).SelectMany(Struct))
            .Concat(Types.Where(type => type.IsSubclassOf(typeof(Delegate)))
                .Select(type => "callback " + Signature(type.Name, type.GetMethod("Invoke"))));

        static string Constant(FieldInfo field) =>
            $"constant {field.Name} {(long)Convert.ToDouble(field.GetValue(null), CultureInfo.InvariantCulture)}";

        static string Signature(string name, MethodInfo method)
        {
            var parameters = method.GetParameters().Select(item => $"{item.ParameterType.Name} {item.Name}");
            return $"{method.ReturnType.Name} {name}({string.Join(", ", parameters)})";
        }

        static IEnumerable<string> Struct(Type type)
        {
            FieldInfo[] fields = type.GetFields();
            yield return fields.Length == 0 ? $"struct {type.Name}" : $"struct {type.Name} size {Marshal.SizeOf(type)}";
            foreach (FieldInfo field in fields)
            {
                Type element = field.GetCustomAttribute<FixedBufferAttribute>()?.ElementType ?? field.FieldType;
                int size = field.FieldType.IsPointer ? IntPtr.Size : Marshal.SizeOf(field.FieldType);
                IntPtr offset = Marshal.OffsetOf(type, field.Name);
                yield return $"field {type.Name}.{field.Name} {element.Name} offset {offset} size {size}";
            }
        }
    }
}
