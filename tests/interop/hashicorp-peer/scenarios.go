// The Go end of what `yamux-scenarios` does: a slow reader, and a client of a server that drains.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// countStreams reads each stream to its end, and prints the totals once the connection is over.
func countStreams(session *yamux.Session, readAfter time.Duration) {
	var readers sync.WaitGroup
	var streams, total int64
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
			atomic.AddInt64(&total, count)
		}()
	}
	readers.Wait()
	fmt.Printf("read %d streams and %d bytes\n", streams, total)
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
	return echoThenClose(session, running, size)
}

// echoThenClose reads the whole echo before its FIN lets the server hang up. After that, a Read in
// Debian's version fails if it has credit to return, though the bytes are there.
func echoThenClose(session *yamux.Session, stream *yamux.Stream, size int) error {
	sent, echoed := make([]byte, size), make([]byte, size)
	rand.Read(sent)
	// If the write or the close fails, so does the echo or the server's close.
	go stream.Write(sent)
	if _, err := io.ReadFull(stream, echoed); err != nil {
		return err
	}
	if !bytes.Equal(sent, echoed) {
		return errors.New("the echo differs")
	}
	stream.Close()
	<-session.CloseChan()
	return nil
}
