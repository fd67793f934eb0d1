using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;

namespace Spatial.Tests
{
    /// <summary>
    /// A header's interface, as lines to compare with <see cref="BindingFacts"/>. Names and types are read from the
    /// text; sizes, offsets and values come from the C compiler, through a program that prints the lines.
    /// </summary>
    sealed class HeaderFacts
    {
        static readonly Dictionary<string, string> Primitives = new Dictionary<string, string>
        {
            ["void"] = "Void",
            ["char"] = "Byte",
            ["float"] = "Single",
            ["double"] = "Double",
            ["int32_t"] = "Int32",
            ["uint32_t"] = "UInt32",
            ["int64_t"] = "Int64",
            ["uint64_t"] = "UInt64",
            ["size_t"] = "UIntPtr",
        };

        readonly Dictionary<string, string> types = new Dictionary<string, string>(Primitives);
        readonly List<string> statements = new List<string>();

        HeaderFacts(string header)
        {
            string code = Regex.Replace(header, @"/\*.*?\*/|\bconst\b", " ", RegexOptions.Singleline);
            Each(code, @"#define (SPATIAL_(?!API\b)\w+)", macro => Constant(macro[1]));
            code = Regex.Replace(code, @"#ifdef __cplusplus.*?#endif|#[^\n]*", "", RegexOptions.Singleline);

            code = Each(code, @"typedef (\w+) (\w+);", alias => types[alias[2]] = types[alias[1]]);
            code = Each(code, @"typedef struct (\w+) \w+;", opaque => Print($"struct {opaque[1]}"));
            code = Each(code, @"enum \{(.*?)\};", list => Each(list[1], @"(\w+) =", item => Constant(item[1])));
            code = Each(code, @"typedef (\w+) (\w+)\((.*?)\);", call => Callback(call[2], call[1], call[3]));
            code = Each(code, @"typedef struct (\w+) \{(.*?)\} \w+;", type => Struct(type[1], type[2]));
            code = Each(code, @"SPATIAL_API +(\w+ \*?)(\w+)\((.*?)\);",
                call => Print($"function {Signature(call[2], call[1], call[3])}"));
            Expect.That(code.Trim().Length == 0, "a header that this test can read, but left over is: " + code.Trim());
        }

        public static string[] Of(string header)
        {
            string folder = Directory.CreateDirectory(Path.Combine(AppContext.BaseDirectory, "header")).FullName;
            string main = string.Join("\n", new HeaderFacts(header).statements);
            File.WriteAllText($"{folder}/api.h", header);
            File.WriteAllText($"{folder}/facts.c", $"#include <stdio.h>\nint main(void) {{\n{main}\n}}\n");
            Run(Environment.GetEnvironmentVariable("CC") ?? "cc", "-include api.h facts.c -o facts", folder);
            return Run($"{folder}/facts", "", folder).Split('\n', StringSplitOptions.RemoveEmptyEntries);
        }

        static string Run(string program, string arguments, string folder)
        {
            using var process = Process.Start(new ProcessStartInfo(program, arguments)
            {
                WorkingDirectory = folder,
                UseShellExecute = false,
                RedirectStandardOutput = true,
            });
            string output = process.StandardOutput.ReadToEnd();
            process.WaitForExit();
            Expect.That(process.ExitCode == 0, program + " succeeds");
            return output;
        }

        /// <summary>Passes on the groups of each match, and returns the text without the matches.</summary>
        static string Each(string text, string pattern, Action<string[]> use) => Regex.Replace(text, pattern, match =>
        {
            use(match.Groups.Select(group => group.Value).ToArray());
            return "";
        }, RegexOptions.Singleline);

        void Print(string format, params string[] values) =>
            statements.Add($"printf({string.Join(", ", values.Prepend($"\"{format}\\n\""))});");

        void Constant(string name) => Print($"constant {name} %.0f", $"(double)({name})");

        void Callback(string name, string result, string parameters)
        {
            types[name + "*"] = "IntPtr";
            Print($"callback {Signature(name, result, parameters)}");
        }

        void Struct(string name, string body)
        {
            Print($"struct {name} size %zu", $"sizeof({name})");
            void Field(string field, string type) => Print(
                $"field {name}.{field} {type} offset %zu size %zu",
                $"offsetof({name}, {field})", $"sizeof((({name} *)0)->{field})");

            foreach (string declaration in body.Split(';').SkipLast(1))
            {
                string data = Each(declaration, @"(\w+ \*?)\(\*(\w+)\)\((.*)\)", call =>
                {
                    Callback($"{name}_{call[2]}", call[1], call[3]);
                    Field(call[2], "IntPtr");
                });
                Each(data, @"(\w+) (.*)", list =>
                    Each(list[2], @"(\**)(\w+)(\[.*\])?", field => Field(field[2], TypeName(list[1] + field[1]))));
            }
        }

        string Signature(string name, string result, string parameters)
        {
            var list = new List<string>();
            Each(parameters, @"(\w+ \**)(\w+)(\[\w*\])?",
                item => list.Add($"{TypeName(item[1] + (item[3].Length > 0 ? "*" : ""))} {item[2]}"));
            return $"{TypeName(result)} {name}({string.Join(", ", list)})";
        }

        string TypeName(string declared)
        {
            string type = declared.Replace(" ", "", StringComparison.Ordinal), pointee = type.TrimEnd('*');
            return types.GetValueOrDefault(type) ?? types.GetValueOrDefault(pointee, pointee) + type[pointee.Length..];
        }
    }
}
