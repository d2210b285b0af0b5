#!/usr/bin/env node
// The routes and scenarios of `http2-scenarios` on Node's http2, with its default limits.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import http2 from 'node:http2'
import { parseArgs } from 'node:util'

const { NGHTTP2_NO_ERROR } = http2.constants
const earlyBody = Buffer.from('early\n'.repeat(200_000))
const names = ['wire', 'listen', 'connect', 'streams', 'bytes', 'scenario']
const { values: options, positionals: [role] } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(names.map(name => [name, { type: 'string' }]))
})
// Node counts queued bodies against this many megabytes, and refuses streams beyond it.
const memory = { maxSessionMemory: 1000 }

const scenarios = {
  async echo (session) {
    const streams = Number(options.streams)
    assert.ok(streams > 0, '--streams is missing or invalid')
    await Promise.all(Array.from({ length: streams }, () => echo(post(session, '/echo'))))
  },

  async trailers (session) {
    const stream = post(session, '/echo', { waitForTrailers: true })
    stream.on('wantTrailers', () => stream.sendTrailers({ 'x-verdict': 'complete' }))
    const [[trailers]] = await Promise.all([once(stream, 'trailers'), echo(stream)])
    assert.deepEqual(Object.entries(trailers), [['x-verdict', 'complete']])
  },

  // The request never ends: the server has to answer in full, and then stop it.
  async early (session) {
    const stream = post(session, '/early')
    stream.write(earlyBody)
    await Promise.all([expect(stream, earlyBody), once(stream, 'aborted')])
    assert.equal(stream.rstCode, NGHTTP2_NO_ERROR)
  },

  // The body starts only after the server has begun to close.
  async 'server-close' (session) {
    const stream = post(session, '/close')
    const [code] = await Promise.race([once(session, 'goaway'), once(stream, 'close')])
    assert.equal(code, NGHTTP2_NO_ERROR)
    await echo(stream)
  }
}

if (role === 'serve') await serve(new URL(`http://${options.listen}`))
else if (role === 'check') await check(scenarios[options.scenario ?? 'echo'])
else throw new Error('usage: serve --listen ADDR | check --connect ADDR --streams N --bytes M [--scenario NAME]')

async function serve ({ hostname, port }) {
  const server = http2.createServer(memory)
  server.on('sessionError', error => console.error(error))
  server.on('stream', answer)
  await once(server.listen(Number(port), hostname), 'listening')
  console.log(`listening ${hostname}:${server.address().port}`)
}

function answer (stream, { ':path': path }) {
  if (path === '/early') {
    stream.respond()
    stream.end(earlyBody)
    return
  }
  let trailers = {}
  stream.on('trailers', received => { trailers = received })
  stream.on('wantTrailers', () => stream.sendTrailers(trailers))
  stream.respond({}, { waitForTrailers: true })
  stream.pipe(stream)
  if (path === '/close') stream.session.close()
}

// An error event that nothing handles, or an await that never settles, makes Node exit with a failure.
async function check (scenario) {
  const session = http2.connect(`http://${options.connect}`, memory)
  const closed = once(session, 'close')
  await scenario(session)
  session.close()
  await closed
}

function post (session, path, streamOptions) {
  const stream = session.request({ ':method': 'POST', ':path': path }, streamOptions)
  stream.on('response', headers => assert.equal(headers[':status'], 200))
  return stream
}

async function echo (stream) {
  const body = randomBytes(Number(options.bytes))
  stream.end(body)
  await expect(stream, body)
}

async function expect (stream, body) {
  const pieces = []
  stream.on('data', piece => pieces.push(piece))
  await once(stream, 'end')
  const received = Buffer.concat(pieces)
  assert.ok(received.equals(body), `got ${received.length} bytes, not the ${body.length} expected`)
}
