// The installed library and its examples. Their times are for the benchmark to check.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { describe, test } from 'node:test';
import { execute, install, root } from './installed.mjs';

const { folder, prefix, lib, shell } = await install();

async function linesOf(command) {
  const { stdout } = await shell(command);
  return stdout.replaceAll(/\d+ ms/g, 'N ms').trimEnd().split('\n');
}

const librariesOf = async (program) => (await shell(`ldd ${program}`)).stdout.match(/lib(aw[\w-]*|sqlite3|pq)(?=\.so\S* =>)/g)?.sort() ?? [];

describe('the examples', { concurrency: true }, () => {
  const expected = {
    order: ['1 4 3 2'],
    parallel: ['in turn: N ms', 'with all: N ms'],
    'bookstore 100000': ['awaited: 100000 books, N ms, 1 thread'],
    files: ['  title,copies', '  Tutunamayanlar,3', '  Solaris,0', 'removed; the loop was blocked 0 times'],
    retry: ['GET: done, sent twice, N ms', 'POST: HTTP 503 Busy, sent once, N ms', 'POST with a key: done, sent twice, N ms'],
  };
  for (const [command, lines] of Object.entries(expected)) {
    test(command, async () => assert.deepEqual(await linesOf(`./${command}`), lines));
  }

  test('bookstore', async () => {
    const [awaited, offloaded, ...rest] = await linesOf('./bookstore');
    assert.equal(awaited, 'awaited: 100 books, N ms, 1 thread');
    assert.match(offloaded, /^offloaded: 100 books, N ms, \d{2,3} threads$/);
    assert.deepEqual(rest, []);
  });

  test('bookstore --pool 10', async () => {
    assert.deepEqual((await linesOf('./bookstore --pool 10')).slice(1),
      ['offloaded: 100 books, N ms, 10 threads', 'starvation: 90 queries waited for a thread']);
  });

  test('search', async () => {
    const lines = await linesOf('./search');
    assert.deepEqual(lines.filter((line) => line.startsWith('shown')), ['shown: solaris']);
    assert.deepEqual(lines.filter((line) => line.startsWith('answered')).reverse(), ['answered: so', 'answered: sola', 'answered: solaris']);
  });
});

test('the example hashing', async () => {
  const chain = (first) => {
    let sum = Buffer.alloc(32).fill(first, 0, 1);
    for (let round = 0; round < 200_000; round++) sum = createHash('sha256').update(sum).digest();
    return sum.toString('hex', 0, 4);
  };
  const lines = await linesOf('./hashing');
  assert.deepEqual(lines.slice(0, 4).map((line) => line.match(/: (\w+),/)[1]), [chain(0), chain(31)].flatMap((sum) => [sum, sum]));
  assert.equal(lines[4], `threads: ${Math.min(os.availableParallelism(), 32)}`);
});

test('the example bot', async () => {
  const { stdout, stderr } = await shell('./bot 1');
  assert.deepEqual(stdout.match(/^\w+/gm), ['direct', 'offloaded', 'driver']);
  assert.match(stderr, /^the loop has been blocked for over 100 ms, by task direct\n[^]*sqlite3_step/);
});

test('the code in the guide compiles, and its first program runs', async () => {
  const blocks = [...fs.readFileSync(path.join(root, 'docs/libaw.md'), 'utf8').matchAll(/```c\n([^]*?)```/g)];
  fs.writeFileSync(path.join(folder, 'guide.c'), `#include <signal.h>\n${blocks.map((match) => match[1]).join('')}`);
  assert.deepEqual(await linesOf('cc $CFLAGS -Wall -Werror -Wno-unused-function guide.c $(pkg-config --cflags --libs aw); ./a.out'),
    ['hello, world', 'hello, there']);
});

test('only aw_ names are exported, and every function that the headers declare is', async () => {
  const { stdout } = await shell(`nm --dynamic --defined-only --format=just-symbols ${lib}/libaw*.so`);
  const exported = new Set(stdout.split('\n').filter((line) => /^\w+$/.test(line)));
  assert.deepEqual([...exported].filter((name) => !/^aw_[a-z]/.test(name)), []);

  const headers = fs.readdirSync(`${prefix}/include/aw`);
  const text = headers.map((name) => fs.readFileSync(`${prefix}/include/aw/${name}`, 'utf8')).join('');
  const declared = [...text.matchAll(/^(?:\[\[.*?\]\] )?(?!static|typedef)\w[\w *]*?\b(aw_\w+)\(/gm)].map((match) => match[1]);
  assert.deepEqual(new Set(declared), exported);
  for (const name of headers) await shell(`echo '#include <aw/${name}>' | cc -std=c23 -Wall -Werror -fsyntax-only $(pkg-config --cflags aw) -x c -`);
});

fs.writeFileSync(path.join(folder, 'leap.c'), `#include <aw/aw.h>
  static int leap(void *arg) { volatile char frame[1500000]; return frame[0] = 0; }
  static int nap(void *arg) { return aw_sleep(1); }
  static int run(void *arg) { return aw_spawn(NULL, "neighbour", nap, NULL) ?: leap(arg); }
  int main(void) { return aw_run(run, NULL); }`);
const assertOverflows = (command) => assert.rejects(shell(`ulimit -c 0; ${command}`), /task main overflowed its stack/);

test("a frame larger than the stack does not reach another task's", async () => {
  await assertOverflows('cc $CFLAGS leap.c $(pkg-config --cflags --libs aw) -o leap; ./leap');
});

test('a program links only the database that it uses', async () => {
  assert.deepEqual(await librariesOf('order'), ['libaw']);
  assert.deepEqual(await librariesOf('bot'), ['libaw', 'libaw-sqlite', 'libsqlite3']);
});

test('pkg-config gives what a static link needs', async () => {
  const flags = "$(pkg-config --static --cflags --libs aw | sed -E 's/-l(aw[a-z-]*)/-l:lib\\1.a/g')";
  assert.equal((await linesOf(`cc $CFLAGS retry.c ${flags} -o retry-static; ./retry-static`)).length, 3);
  assert.deepEqual(await librariesOf('retry-static'), []);
});

test('CMake finds the package, shared and static', async () => {
  fs.writeFileSync(path.join(folder, 'postgres.c'), `#include <aw/aw.h>
    int main(int count, char **args) { return count > 1 && aw_postgres_open(args[1], NULL, NULL, NULL); }`);
  fs.writeFileSync(path.join(folder, 'CMakeLists.txt'), `
    cmake_minimum_required(VERSION 4.4)
    project(user C)
    find_package(aw 0.1 REQUIRED)
    foreach(kind "" -static)
      add_executable(order\${kind} order.c)
      target_link_libraries(order\${kind} aw::aw\${kind})
      add_executable(postgres\${kind} postgres.c)
      target_link_libraries(postgres\${kind} aw::postgres\${kind})
    endforeach()
    add_executable(leap leap.c)
    target_link_libraries(leap aw::aw)`);
  await shell('cmake -B out -G Ninja; cmake --build out');
  assert.deepEqual(await linesOf('out/order; out/order-static; out/postgres; out/postgres-static'), ['1 4 3 2', '1 4 3 2']);
  await assertOverflows('out/leap');
  assert.deepEqual(await librariesOf('out/order-static'), []);
  assert.deepEqual(await librariesOf('out/postgres'), ['libaw', 'libaw-postgres', 'libpq']);
});

for (const [name, [compiler, ...flags], emulator] of [
  ['this processor', ['cc'], []],
  ['arm64', ['clang-22', '--target=aarch64-linux-gnu', '-std=gnu23'], ['qemu-aarch64']],
]) {
  test(`the stack switch keeps every register on ${name}`, async () => {
    const program = path.join(folder, 'switching');
    await execute(compiler, [...flags, '-O2', '-static', '-Isrc', 'tests/switching.c', 'src/loop/fiber.c', '-o', program], { cwd: path.join(root, 'async') });
    const [command, ...args] = [...emulator, program];
    assert.equal((await execute(command, args)).stdout, 'switched\n');
  });
}
