// SPDX-License-Identifier: GPL-2.0
// WORK is json (node's own code), loop (JIT code), or reuse or keep (short-lived JIT code).
const fs = require('fs');

const mark = (name) => fs.writeFileSync('/proc/self/comm', name);
const cpuMs = () => process.cpuUsage().user / 1000;

function repeat(work, ms) {
  for (const end = cpuMs() + ms; cpuMs() < end;) work();
}

const loopSource = (name) =>
  `(function ${name}() { let x = 1; for (let i = 0; i < 2e6; i++) x = (x * 31 + i) | 0; return x; })`;

// The thread's name tells which function is the right answer for a sample.
function generations(keep) {
  const kept = [];
  for (let n = 0; n < 12; n++) {
    let work = (0, eval)(loopSource(`gen${n}x`));
    mark(`gen${n}x`);
    repeat(work, 30);
    mark('between');
    if (keep) kept.push(work);
    work = null;
    gc();
  }
  return kept;
}

const text = JSON.stringify(Array.from({ length: 2000 }, (_, i) => ({ id: i, tag: `item ${i}` })));
const hot = (0, eval)(loopSource('hot'));
const work = {
  json: (ms) => repeat(() => JSON.parse(text), ms),
  loop: (ms) => repeat(hot, ms),
}[process.env.WORK];

if (work) work(50);
fs.writeSync(1, 'ready\n');
fs.readSync(0, Buffer.alloc(1));

mark('begin');
if (work) work(300);
else generations(process.env.WORK === 'keep');
mark('end');
