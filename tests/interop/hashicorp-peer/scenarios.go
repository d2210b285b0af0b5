// The Go end of what `yamux-scenarios` does: a slow reader, and a client of a server that drains.
package main

import (
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// countStreams reads each stream to its end, and prints the totals once the connection is over.
func countStreams(session *yamux.Session, readAfter time.Duration) {
	var readers sync.WaitGroup
	var streams, bytes int64
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			break
		}
		readers.Add(1)
		go func() {
			defer readers.Done()
			defer stream.Close()
			time.Sleep(readAfter)
			count, err := io.Copy(io.Discard, stream)
			if err != nil {
				log.Printf("stream %d: %v", stream.StreamID(), err)
				return
			}
			atomic.AddInt64(&streams, 1)
			atomic.AddInt64(&bytes, count)
		}()
	}
	readers.Wait()
	fmt.Printf("read %d streams and %d bytes\n", streams, bytes)
}

// outlastGoAway expects a server that starts to drain at its first stream, before it echoes that.
func outlastGoAway(address string, size int) error {
	session, err := dial(address)
	if err != nil {
		return err
	}
	defer session.Close()
	running, err := session.OpenStream()
	if err != nil {
		return err
	}
	if _, err := running.Write([]byte{0}); err != nil {
		return err
	}
	if _, err := io.ReadFull(running, make([]byte, 1)); err != nil {
		return err
	}
	// The GoAway was queued before that echo, so it precedes this pong.
	if _, err := session.Ping(); err != nil {
		return err
	}
	for i := 0; i < 100; i++ {
		if _, err := session.OpenStream(); err != yamux.ErrRemoteGoAway {
			return fmt.Errorf("an open during the drain gave %v", err)
		}
	}
	return checkEcho(session, running, size)
}
