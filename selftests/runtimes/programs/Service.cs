// SPDX-License-Identifier: GPL-2.0
// Works until a line comes in.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int outer(int x)
    {
        for (int i = 0; i < 20000; i++)
            x = x * 31 + (x >> 3);
        return x;
    }

    static void Main()
    {
        new Thread(() => { for (int x = 1; ; x = outer(x)) { } }) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        Console.Read();
    }
}
