// SPDX-License-Identifier: GPL-2.0
// Runs csc.dll, its first argument, on the rest again and again, and prints the seconds that each
// round takes. With $LOADS, it logs the methods that the JIT compiles there, as loads.c does.
using System;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Reflection;

class Loads : EventListener
{
    static readonly StreamWriter log =
        new StreamWriter(Environment.GetEnvironmentVariable("LOADS")) { AutoFlush = true };

    protected override void OnEventSourceCreated(EventSource source)
    {
        const EventKeywords jit = (EventKeywords)0x10;

        if (source.Name == "Microsoft-Windows-DotNETRuntime")
            EnableEvents(source, EventLevel.Verbose, jit);
    }

    protected override void OnEventWritten(EventWrittenEventArgs data)
    {
        object Field(string name) => data.Payload[data.PayloadNames.IndexOf(name)];

        if (data.EventName.StartsWith("MethodLoadVerbose"))
            log.WriteLine($"0 {Field("MethodStartAddress"):x} {Field("MethodSize")} " +
                          Field("MethodName"));
    }
}

static class Program
{
    static int Main(string[] args)
    {
        using var loads = Environment.GetEnvironmentVariable("LOADS") == null ? null : new Loads();
        MethodInfo compile = Assembly.LoadFrom(args[0]).EntryPoint;

        while (true) {
            var round = Stopwatch.StartNew();
            if ((int)compile.Invoke(null, new object[] { args[1..] }) != 0)
                return 1;
            Console.WriteLine(round.Elapsed.TotalSeconds);
        }
    }
}
