#!/usr/bin/env node
// An echo server and a checking client on @chainsafe/libp2p-yamux, with its default configuration.
// With `--on connection|streams --protocols A,B` it first runs @libp2p/multistream-select there.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import net from 'node:net'
import { parseArgs } from 'node:util'
import { yamux } from '@chainsafe/libp2p-yamux'
import { handle, select } from '@libp2p/multistream-select'
import { SocketConnection } from './connection.js'

const names = ['wire', 'listen', 'connect', 'streams', 'bytes', 'on', 'protocols']
const { values: options, positionals: [role] } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(names.map(name => [name, { type: 'string' }]))
})

try {
  if (role === 'serve') await serve(endpoint(options.listen))
  else if (role === 'check') await check(endpoint(options.connect), count('streams'), count('bytes'))
  else throw new Error('usage: serve --listen ADDR | check --connect ADDR --streams N --bytes M')
} catch (error) {
  console.error(error.message)
  process.exit(1)
}

function endpoint (address) {
  const { hostname, port } = new URL(`tcp://${address}`)
  return { host: hostname, port: Number(port) }
}

function count (name) {
  if (!/^\d+$/.test(options[name])) throw new Error(`--${name} is missing or invalid`)
  return Number(options[name])
}

// A `close` that is cut short rejects with the stream's close event, not with an error.
function describe (error) {
  return error.message ?? error.error?.message ?? 'it closed with bytes unsent'
}

async function listen (stream) {
  await handle(stream, options.protocols.split(','))
}

async function dial (stream) {
  try {
    console.log(`agreed ${await select(stream, options.protocols.split(','))}`)
  } catch (error) {
    throw error.name === 'UnsupportedProtocolError' ? new Error('refused') : error
  }
}

async function serve (endpoint) {
  const server = net.createServer(socket => {
    echoStreams(new SocketConnection(socket, 'inbound')).catch(error => console.error(describe(error)))
  })
  await once(server.listen(endpoint), 'listening')
  console.log(`listening ${endpoint.host}:${server.address().port}`)
}

async function echoStreams (connection) {
  if (options.on === 'connection') await listen(connection)
  yamux()().createStreamMuxer(connection).addEventListener('stream', ({ detail: stream }) => {
    echo(stream).catch(error => console.error(`stream ${stream.id}: ${describe(error)}`))
  })
}

async function echo (stream) {
  if (options.on === 'streams') await listen(stream)
  for await (const data of stream) stream.send(data)
  await stream.close()
}

async function check (endpoint, streams, bytes) {
  const socket = net.connect(endpoint)
  await once(socket, 'connect')
  const connection = new SocketConnection(socket, 'outbound')
  if (options.on === 'connection') await dial(connection)
  const muxer = yamux()().createStreamMuxer(connection)
  await Promise.all(Array.from({ length: streams }, (_, index) =>
    checkEcho(muxer, bytes).catch(error => { throw new Error(`stream ${index}: ${describe(error)}`) })
  ))
  await muxer.close()
  await connection.close()
}

async function checkEcho (muxer, bytes) {
  const stream = await muxer.createStream()
  if (options.on === 'streams') await dial(stream)
  const sent = randomBytes(bytes)
  const echoed = []
  // The iterator also ends quietly when the connection does.
  let finished = false
  stream.addEventListener('remoteCloseWrite', () => { finished = true })
  const read = async () => {
    for await (const data of stream) echoed.push(data.subarray())
  }
  stream.send(sent)
  await Promise.all([read(), stream.close()])

  const echo = Buffer.concat(echoed)
  if (echo.length !== bytes) throw new Error(`sent ${bytes} bytes, got ${echo.length} back`)
  if (!echo.equals(sent)) throw new Error('the echo differs')
  if (!finished) throw new Error('it ended without a FIN')
}
