% SPDX-License-Identifier: GPL-2.0
-module(hot).
-export([main/0]).

hot(0, X) -> X;
hot(N, X) -> hot(N - 1, (X + N) band 65535).

mark(Name) -> ok = file:write_file("/proc/self/comm", Name).

main() ->
    io:get_line("ready\n"),
    mark("begin"),
    hot(100000000, 1),
    mark("end"),
    halt().
