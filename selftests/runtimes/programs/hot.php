<?php
// SPDX-License-Identifier: GPL-2.0
// WORKERS is the number of processes to fork. MUST_MOVE lists offsets in php's own text.

function hot() {
    $x = 1;
    for ($i = 0; $i < 500000; $i++) {
        $x = ($x + $i) & 0xffff;
    }
    return $x;
}

function cpu_ms() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] * 1000 + $usage['ru_utime.tv_usec'] / 1000;
}

function repeat($ms) {
    for ($end = cpu_ms() + $ms; cpu_ms() < $end;) {
        hot();
    }
}

function has_moved($offset) {
    foreach (file('/proc/self/maps') as $line) {
        [$start, $end] = sscanf($line, '%x-%x');
        $is_php = str_contains($line, PHP_BINARY);
        $base ??= $is_php ? $start : null;
        if ($base && $base + $offset < $end) {
            return !$is_php;
        }
    }
}

// What PHP moves depends on where it was loaded. 75 asks for another try.
foreach (array_filter(explode(' ', getenv('MUST_MOVE'))) as $offset) {
    if (!has_moved((int)$offset)) {
        exit(75);
    }
}

$workers = [];
for ($n = 0; $n < (int)getenv('WORKERS'); $n++) {
    [$ours, $theirs] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    if (!pcntl_fork()) {
        // The first worker compiles. The second finds the code in shared memory.
        repeat(30);
        fwrite($theirs, 'r');
        fread($theirs, 1);
        repeat(150);
        exit(0);
    }
    fclose($theirs);
    fread($ours, 1);
    $workers[] = $ours;
}
if (!$workers) {
    repeat(30);
}

echo "ready\n";
fgetc(STDIN);

file_put_contents('/proc/self/comm', 'begin');
foreach ($workers as $worker) {
    fwrite($worker, 'g');
}
if (!$workers) {
    repeat(300);
}
foreach ($workers as $worker) {
    fread($worker, 1);
}
file_put_contents('/proc/self/comm', 'end');
while (pcntl_wait($status) > 0);
