// Named connections against real TLS servers and a real proxy.
import { createPrivateKey } from 'node:crypto';
import { test } from 'node:test';
import { ask, asking, certificates, tlsPartner, tunnel } from './partners.mjs';
import { assert, serve, tempFolder, until } from './support.mjs';

const encrypted = (key, passphrase) => createPrivateKey(key).export({ type: 'pkcs8', format: 'pem', cipher: 'aes-256-cbc', passphrase });

test('each connection has its own trust and its own certificate, on its own sockets', async (t) => {
  const issue = certificates(t);
  const [ca, rival, server, ann, bob] = [['ca'], ['rival'], ['server', 'ca'], ['ann', 'ca'], ['bob', 'ca']].map((names) => issue(...names));
  const lenient = await tlsPartner(t, { ...server, ca: ca.cert, requestCert: true, rejectUnauthorized: false });
  const strict = await tlsPartner(t, { ...server, ca: ca.cert, requestCert: true });
  const common = { baseUrl: lenient.url, ca: 'tls/ca.pem' };
  const asAnn = { ...common, clientCertificate: 'tls/ann.pem', clientKey: 'tls/ann.pem' };
  const akis = await serve(t, asking, {
    args: ['--secrets', tempFolder(t, { key: encrypted(bob.key, 'open sesame'), password: 'open sesame\n' })],
    files: {
      'tls/ca.pem': `\uFEFF${(rival.cert + ca.cert).replaceAll('\n', '\r\n')}`,
      'tls/ann.pem': ann.key + ann.cert,
      'connections.json': {
        ann: asAnn,
        bob: { ...common, clientCertificate: bob.cert, clientKey: '${secrets.key}', clientKeyPassword: '${secrets.password}' },
        nobody: common,
        doubter: { ...common, ca: rival.cert },
        system: { baseUrl: lenient.url },
        admitted: { ...asAnn, baseUrl: strict.url },
        barred: { ...common, baseUrl: strict.url },
      },
    },
  });
  for (const connection of ['ann', 'bob', 'nobody', 'ann', 'bob', 'nobody']) assert.equal((await ask(akis, { connection })).data?.who, connection);
  assert.equal(new Set(lenient.calls.map(({ socket }) => socket)).size, 3);
  assert.equal((await ask(akis, { connection: 'admitted' })).data.who, 'ann');
  for (const task of [{ connection: 'doubter' }, { connection: 'system' }, { url: lenient.url }, { connection: 'barred' }]) {
    const { errorMessage, metadata } = await ask(akis, task);
    assert.match(errorMessage, /certificate/);
    assert.deepEqual([metadata.Sent, metadata.ExceptionType], [false, 'Network'], errorMessage);
  }
  assert.deepEqual([lenient.calls.length, strict.calls.length], [6, 1]);
});

test('a proxy tunnels the call, and neither side sees the credentials of the other', async (t) => {
  const issue = certificates(t);
  const ca = issue('ca').cert;
  const partner = await tlsPartner(t, issue('server', 'ca'));
  const proxy = await tunnel(t, partner, 'akis:p@ssword');
  const via = (password) => ({ baseUrl: partner.url, ca, headers: { authorization: 'Bearer static-token' }, proxy: `http://akis:${password}@${proxy.address}` });
  const akis = await serve(t, asking, { files: { 'connections.json': { right: via('p%40ssword'), wrong: via('mistaken') } } });
  assert.equal((await ask(akis, { connection: 'right' })).statusCode, 200);
  assert.deepEqual([proxy.asked.length, proxy.asked[0].headers.authorization], [1, undefined]);
  const { headers } = partner.calls[0];
  assert.deepEqual([headers.authorization, headers['proxy-authorization']], ['Bearer static-token', undefined]);
  const { errorMessage, metadata } = await ask(akis, { connection: 'wrong' });
  assert.match(errorMessage, /407/);
  assert.deepEqual([metadata.Sent, partner.calls.length], [false, 1]);
});

test('a certificate or a key that cannot serve is refused at load', async (t) => {
  const issue = certificates(t);
  const [one, two] = [issue('one'), issue('two')];
  const locked = { clientCertificate: one.cert, clientKey: encrypted(one.key, 'open sesame') };
  const cases = [
    [{ ca: 'absent.pem' }, /ca: cannot read \S+absent.pem: No such file/],
    [{ ca: 'notes.txt' }, /ca: holds no certificate in PEM form/],
    [{ ca: one.cert + two.cert.replace(/\n.{8}/, '\n') }, /ca: its certificate number 2 is damaged/],
    [{ ca: one.cert.repeat(200) }, /ca: exceeds the limit of 65536 bytes/],
    [{ ca: one.cert, baseUrl: 'http://127.0.0.1' }, /baseUrl: must be https/],
    [{ clientCertificate: one.cert }, /clientKey: is required/],
    [{ clientCertificate: one.cert, clientKey: two.key }, /clientKey: is not the key of the first certificate/],
    [{ clientCertificate: one.cert, clientKey: one.cert }, /clientKey: holds no private key/],
    [{ clientCertificate: one.cert, clientKey: one.key.replace(/-----.*\n/g, '') }, /clientKey: is neither PEM text nor a path/],
    [locked, /clientKey: is encrypted, and needs a clientKeyPassword/],
    [{ ...locked, clientKeyPassword: 'mistaken' }, /clientKey: cannot be decrypted/],
  ];
  const connections = Object.fromEntries(cases.map(([entry], n) => [`c${n}`, { baseUrl: 'https://127.0.0.1', ...entry }]));
  const akis = await serve(t, [], { files: { 'connections.json': connections, 'notes.txt': 'none' } });
  await until(() => akis.log.includes(`c${cases.length - 1}.`));
  for (const [n, [, fault]] of cases.entries()) assert.match(akis.log, new RegExp(`connections.json: c${n}\\.${fault.source}`));
});
