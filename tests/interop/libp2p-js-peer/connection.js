// A Node socket as the connection type that js-libp2p's protocols run on.
import { logger } from '@libp2p/logger'
import { AbstractMultiaddrConnection } from '@libp2p/utils'

// js-libp2p needs this, and Node has it only from version 22.
Promise.withResolvers ??= () => {
  const resolvers = {}
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }))
  return resolvers
}

export class SocketConnection extends AbstractMultiaddrConnection {
  #socket

  /** `direction` is 'inbound' for an accepted socket and 'outbound' for a dialled one. */
  constructor (socket, direction) {
    super({ direction, log: logger('peer') })
    this.#socket = socket.setNoDelay()
    socket.on('data', data => this.onData(data))
    socket.on('error', error => this.abort(error))
    socket.on('close', () => this.onTransportClosed())
  }

  // No backpressure is needed here: the streams' windows bound what the socket queues.
  sendData (data) {
    this.#socket.write(data.subarray())
    return { sentBytes: data.byteLength, canSendMore: true }
  }

  sendClose () { return new Promise(resolve => this.#socket.end(resolve)) }
  sendReset () { this.#socket.destroy() }
  sendPause () { this.#socket.pause() }
  sendResume () { this.#socket.resume() }
}
