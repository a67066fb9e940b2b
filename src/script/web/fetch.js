// fetch. The host sends the request once the script has nothing left to run.
//
// The head of a message crosses as one string with a NUL between its fields, and the names and
// values of the headers last.
const { headersOver, pairsOf } = require('headers');
const { needs } = require('idl');
const { requestMessage } = require('request');
const { REDIRECTS, hasNoBody, responseOf } = require('response');

function pairUp(fields) {
  const pairs = [];
  for (let at = 0; at < fields.length; at += 2) pairs.push([fields[at].toLowerCase(), fields[at + 1]]);
  return pairs;
}

function send(request, resolve, reject) {
  const { method, headers, content, redirect, signal } = request;
  const [url] = request.url.split('#', 1);

  // Made now, so that it names the line that fetched.
  const failure = new TypeError('fetch failed');
  const fail = (code, why) => {
    const cause = Object.assign(new Error(why), { code });
    reject(Object.defineProperty(failure, 'cause', { value: cause, writable: true, configurable: true }));
  };

  const succeed = (status, head, body, redirected) => {
    if (redirect === 'error' && REDIRECTS.includes(status)) return fail('REDIRECTED', 'unexpected redirect');
    const [statusText, lastUrl, ...fields] = head.split('\0');
    return resolve(responseOf({
      type: 'basic', status, statusText, redirected, url: redirected ? lastUrl : url,
      headers: headersOver(pairUp(fields), true),
      content: method === 'HEAD' || hasNoBody(status) ? null : body,
      cutOffBy: signal,
    }));
  };

  const ending = (end) => (...outcome) => {
    forgetSignal?.();
    end(...outcome);
  };
  const head = [method, url, ...pairsOf(headers).flat()].join('\0');
  const id = native.startFetch(head, content, redirect === 'follow', ending(succeed), ending(fail), failure);
  const forgetSignal = signal && require('abort').onAbort(signal, (reason) => {
    native.abortFetch(id);
    reject(reason);
  });
}

function fetch(input, init = undefined) {
  return new Promise((resolve, reject) => {
    needs(arguments, 1, 'fetch');
    const request = requestMessage(input, init);
    request.signal?.throwIfAborted();
    send(request, resolve, reject);
  });
}

return { fetch };
