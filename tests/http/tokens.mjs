// An issuer of tokens, with keys that are made on the spot.
import crypto from 'node:crypto';

export const issuer = 'https://login.example';
export const parties = ['--jwt-issuer', issuer, '--jwt-audience', 'akis'];
export const now = () => Math.floor(Date.now() / 1000);
export const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
export const bearer = (token) => ({ authorization: `Bearer ${token}` });

export function makeKey(alg, kid, options) {
  const { publicKey, privateKey } = alg === 'RS256'
    ? crypto.generateKeyPairSync('rsa', { modulusLength: 2048, ...options })
    : crypto.generateKeyPairSync('ec', { namedCurve: 'P-256', ...options });
  return {
    pem: publicKey.export({ type: 'spki', format: 'pem' }),
    privatePem: privateKey.export({ type: 'pkcs8', format: 'pem' }),
    jwk: { ...publicKey.export({ format: 'jwk' }), kid },

    // A good token for "ann", but for what `claims` and `header` change.
    sign(claims, header) {
      const all = { iss: issuer, aud: 'akis', exp: now() + 600, sub: 'ann', ...claims };
      const message = `${encode({ alg, kid, ...header })}.${encode(all)}`;
      const signature = crypto.sign('sha256', Buffer.from(message), { key: privateKey, dsaEncoding: 'ieee-p1363' });
      return `${message}.${signature.toString('base64url')}`;
    },
  };
}
