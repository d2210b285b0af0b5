// An echo server and a checking client on hashicorp/yamux, with its default configuration.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand"
	"net"
	"os"
	"time"

	"github.com/hashicorp/yamux"
)

const pollInterval = 5 * time.Millisecond

const usage = `usage: serve --listen ADDR [--accept-after TIME]
       sink --listen ADDR [--accept-after TIME] [--read-after TIME]
       check --connect ADDR --streams N --bytes M
       outlast --connect ADDR --bytes M`

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal(usage)
	}
	options := flag.NewFlagSet(os.Args[1], flag.ExitOnError)
	options.String("wire", "yamux", "accepted for the sake of a common command line")
	listen := options.String("listen", "127.0.0.1:0", "address to serve on")
	acceptAfter := options.Duration("accept-after", 0, "pause before a connection's first accept")
	readAfter := options.Duration("read-after", 0, "pause before a stream's first read")
	connect := options.String("connect", "", "address to dial")
	streams := options.Int("streams", 1, "streams to open at once")
	size := options.Int("bytes", 1, "bytes to send on each")
	options.Parse(os.Args[2:])

	err := errors.New(usage)
	switch os.Args[1] {
	case "serve":
		err = serve(*listen, *acceptAfter, echoStreams)
	case "sink":
		err = serve(*listen, *acceptAfter, func(session *yamux.Session) { countStreams(session, *readAfter) })
	case "check":
		err = check(*connect, *streams, *size)
	case "outlast":
		err = outlastGoAway(*connect, *size)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(address string, acceptAfter time.Duration, handle func(*yamux.Session)) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("listening", listener.Addr())
	for {
		socket, err := listener.Accept()
		if err != nil {
			log.Print(err)
			continue
		}
		session, err := yamux.Server(socket, nil)
		if err != nil {
			return err
		}
		time.AfterFunc(acceptAfter, func() { handle(session) })
	}
}

func dial(address string) (*yamux.Session, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	return yamux.Client(socket, nil)
}

func echoStreams(session *yamux.Session) {
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			defer stream.Close()
			if _, err := io.Copy(stream, stream); err != nil {
				log.Printf("stream %d: %v", stream.StreamID(), err)
			}
		}()
	}
}

func check(address string, count, size int) error {
	session, err := dial(address)
	if err != nil {
		return err
	}
	defer session.Close()

	streams := make([]*yamux.Stream, count)
	outcomes := make(chan error, count)
	for index := range streams {
		go func(index int) {
			stream, err := session.OpenStream()
			if err == nil {
				streams[index] = stream
				err = checkEcho(session, stream, size)
			}
			if err != nil {
				err = fmt.Errorf("stream %d: %w", index, err)
			}
			outcomes <- err
		}(index)
	}
	for range streams {
		if err := <-outcomes; err != nil {
			return err
		}
	}
	return checkCleanEnds(session, streams)
}

func checkEcho(session *yamux.Session, stream *yamux.Stream, size int) error {
	sent := make([]byte, size)
	rand.New(rand.NewSource(int64(stream.StreamID()))).Read(sent)
	written := make(chan error, 1)
	go func() {
		_, err := stream.Write(sent)
		if err == nil {
			err = stream.Close()
		}
		written <- err
	}()

	echoed := make([]byte, size)
	for filled := 0; filled < size; {
		n, err := stream.Read(echoed[filled:])
		filled += n
		// Before v0.1.2, a half-closed stream reports EOF whenever its buffer is empty.
		if err == io.EOF && !session.IsClosed() && session.NumStreams() > 0 {
			time.Sleep(pollInterval)
		} else if err == io.EOF {
			// The last bytes may have arrived since the read above.
			if n, err = io.ReadFull(stream, echoed[filled:]); err != nil {
				return fmt.Errorf("sent %d bytes, got %d back", size, filled+n)
			}
			break
		} else if err != nil {
			return err
		}
	}
	if !bytes.Equal(sent, echoed) {
		return errors.New("the echo differs")
	}
	return <-written
}

// EOF proves nothing until the session has let go of the stream, which takes the server's FIN or RST.
func checkCleanEnds(session *yamux.Session, streams []*yamux.Stream) error {
	for session.NumStreams() > 0 {
		if session.IsClosed() {
			return errors.New("the connection ended before its streams")
		}
		time.Sleep(pollInterval)
	}
	for index, stream := range streams {
		if n, err := stream.Read(make([]byte, 1)); err != io.EOF {
			return fmt.Errorf("stream %d: no clean end: %d more bytes, error %v", index, n, err)
		}
	}
	return nil
}
