//! What each feature gives, with those that it implies. It passes by compiling with each feature alone.

#![no_std]
#![allow(warnings, clippy::all)]

/// Has the items compiled if one of the features is on.
macro_rules! with_any {
    ($($feature:literal),+ => $($item:item)+) => {
        #[cfg(any($(feature = $feature),+))]
        const _: () = { $($item)+ };
    };
}

use sansmux::http2::{
    ClientSession, Config, Field, Headers, PeerSettings, ServerSession, Setting, code,
};
use sansmux::negotiate::{Agreement, Negotiator, Plan, Step};
use sansmux::yamux::{self, Session};
use sansmux::{
    Action, Batch, Budget, BudgetStats, Cause, ConfigValues, ConnectionId, ConnectionStats, Error,
    ErrorCode, ErrorKind, Event, Machine, Misbehaviour, Origin, PingKey, StreamId, StreamKey,
    StreamStats, Streams, Time, Urgency, bytes,
};

fn settings(budget: &Budget) -> Result<[ConfigValues; 2], Error> {
    let http2 = Config::default().send_date(false).inline_handlers(true);
    let yamux = yamux::Config::default().untrusted(budget)?;
    Ok([http2.untrusted(budget)?.values(), yamux.values()])
}

with_any! { "std", "driver", "sansmux-default", "blocking", "http", "testing" =>
    extern crate std;
    fn conversions(error: Error) -> Cause {
        std::io::Error::from(error).into()
    }
}

with_any! { "handles", "driver", "sansmux-default", "blocking", "http", "testing" =>
    use sansmux::{BytesSink, BytesStream, Connection, Port, RecvHalf, SendHalf, Stream, WaitReset};
    async fn handles(session: Session, plan: &Plan) -> Result<Port, Error> {
        let (connection, port) = Connection::with_port(session);
        let mut stream = connection.open().await?;
        stream.negotiate(plan).await?;
        stream.send("a".into()).await?;
        stream.recv_line(80).await?;
        Ok(port)
    }
}

with_any! { "driver", "sansmux-default", "blocking", "http", "testing" =>
    use sansmux::{Clock, Connection, Driver, FuturesIo, Negotiated, Pool, PoolConfig, Task, Transport};
    use sansmux::{sleep, timeout};
    fn driver<T: Transport, C: Clock>(transport: T, clock: C) -> (Connection, Driver<T, C>) {
        Connection::client(transport, clock, Default::default())
    }
}

with_any! { "blocking" =>
    extern crate std;
    use sansmux::blocking::{Blocking, Socket};
    fn blocking(socket: Socket) -> std::io::Result<impl std::io::BufRead + std::io::Write> {
        Ok(Blocking::client(socket, Default::default())?.open()?)
    }
}

with_any! { "http" =>
    use sansmux::http::{
        Acceptor, AcceptorStats, Client, ClientService, CutOff, Handler, Incoming, Informational, PendingResponse,
        Pool, Protocol, Responder, ResponseFuture, Server, Sniffed, Tunnel, Upload, grpc, sniff,
    };
    fn trailers(body: &mut sansmux::RecvHalf) {
        let _ = body.trailers();
    }
}

with_any! { "blocking-http" =>
    use sansmux::blocking::{Blocking, Socket};
    fn blocking_http(near: Socket, far: Socket) {
        let _ = Blocking::http2_client(near, Config::default());
        let _ = Blocking::http2_server(far, Config::default());
    }
}

with_any! { "testing" =>
    use sansmux::testing::conformance::{Io, Nonconformance, check_clock, check_sockets};
    use sansmux::testing::script::{Peer, http2, yamux};
    use sansmux::testing::{End, EndIo, Faults, Pair, Pattern, Pipe, Sim, SimClock, Stuck, Task};
    use sansmux::testing::{explore, explore_mut};
}
