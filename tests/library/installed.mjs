// Installs libaw, moves the result, and builds programs against it outside the checkout.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const execute = promisify(execFile);
export const root = fileURLToPath(new URL('../..', import.meta.url));
const build = path.resolve(root, process.env.AW_BUILD ?? 'build');

export async function install() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'aw-test-'));
  process.once('exit', () => fs.rmSync(folder, { recursive: true }));
  const prefix = path.join(folder, 'moved');
  await execute('cmake', ['--install', build, '--prefix', path.join(folder, 'first')]);
  fs.renameSync(path.join(folder, 'first'), prefix);

  const cache = fs.readFileSync(path.join(build, 'CMakeCache.txt'), 'utf8');
  const setting = (name) => cache.match(`\n${name}:\\w+=(.*)`)[1];
  const lib = path.join(prefix, setting('CMAKE_INSTALL_LIBDIR'));
  const env = {
    ...process.env,
    PKG_CONFIG_PATH: path.join(lib, 'pkgconfig'),
    CMAKE_PREFIX_PATH: prefix,
    CFLAGS: setting('AKIS_SANITIZE') && `-fsanitize=${setting('AKIS_SANITIZE')} -fno-sanitize-recover=all`,
  };
  const shell = (command) => execute('sh', ['-ec', command], { cwd: folder, env, timeout: 120_000 });
  const copyExample = (name) => fs.copyFileSync(path.join(root, `async/examples/${name}.c`), path.join(folder, `${name}.c`));

  for (const file of fs.readdirSync(path.join(root, 'async/examples'))) {
    const { name } = path.parse(file);
    copyExample(name);
    await shell(`cc $CFLAGS ${name}.c $(pkg-config --cflags --libs aw) -o ${name}`);
  }
  return { folder, prefix, lib, shell };
}
