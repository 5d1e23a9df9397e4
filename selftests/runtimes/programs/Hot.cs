// SPDX-License-Identifier: GPL-2.0
using System;
using System.IO;
using System.Runtime.CompilerServices;

static class Program
{
    static int result;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void hot()
    {
        int x = result;
        for (int i = 0; i < 200000; i++)
            x = x * 31 + (x >> 3) + i;
        result = x;
    }

    static void Repeat(int times)
    {
        while (times-- > 0)
            hot();
    }

    static void Mark(string name)
    {
        using var comm = new FileStream("/proc/self/comm", FileMode.Open, FileAccess.Write);
        comm.Write(System.Text.Encoding.ASCII.GetBytes(name));
    }

    static void Main()
    {
        Repeat(100);
        Console.WriteLine("ready");
        Console.Read();

        Mark("begin");
        Repeat(1200);
        Mark("end");
    }
}
