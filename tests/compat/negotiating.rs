//! Protocol negotiation on transports and on streams, pure and async.

#![allow(warnings)]

use std::task::Poll;
use std::time::Duration;

use futures::future::{poll_fn, try_join};
use sansmux::bytes::Bytes;
use sansmux::negotiate::{Agreement, Negotiator, Plan, Step};
use sansmux::testing::{End, Faults, Pair, Sim, SimClock};
use sansmux::yamux::{Config, Session};
use sansmux::{Connection, Error, ErrorKind, Negotiated, Stream, Streams, Transport};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    negotiators()?;
    lazy_negotiator()?;
    on_a_pure_stream()?;
    let sim = Sim::new(0);
    sim.run(on_transports(sim.clone()))??;
    let sim = Sim::new(0);
    sim.run(on_streams(sim.clone()))??;
    Ok(())
}

fn describe(step: Poll<Result<Step, Error>>) -> Result<String, Error> {
    let name = |agreement: Agreement| {
        let (protocol, version): (&str, Option<&str>) = (agreement.protocol(), agreement.version());
        format!("{protocol}{}", version.unwrap_or(""))
    };
    Ok(match step? {
        Poll::Ready(Step::Agreed(agreement)) => format!("agreed {}", name(agreement)),
        Poll::Ready(Step::Assumed(agreement)) => format!("assumed {}", name(agreement)),
        Poll::Ready(Step::Asked(name)) => format!("asked {}", String::as_str(&name)),
        Poll::Ready(Step::Listed(names)) => {
            format!("listed {}", Vec::<String>::as_slice(&names).join(" "))
        }
        Poll::Ready(_) => "another step".to_owned(),
        Poll::Pending => "pending".to_owned(),
    })
}

fn settled(dialer: &Plan, listener: &Plan) -> Pair<Negotiator, Negotiator> {
    let mut pair = Pair::new(Negotiator::new(dialer), Negotiator::new(listener));
    pair.settle();
    pair
}

fn negotiators() -> Result<(), Error> {
    let listener: Plan = Plan::listen(vec![String::from("/b")])?
        .max_proposals(8_u32)
        .timeout(Duration::from_secs(5))?;
    let mut pair = settled(&Plan::dial(["/a", "/b"])?, &listener);
    assert_eq!(describe(pair.client.step())?, "agreed /b");
    assert_eq!(describe(pair.server.step())?, "agreed /b");

    let mut pair = settled(&Plan::list(), &listener);
    assert_eq!(describe(pair.client.step())?, "listed /b");

    let mut pair = settled(&Plan::dial(["/a"])?, &listener);
    assert_eq!(
        describe(pair.client.step()).unwrap_err().kind(),
        ErrorKind::Unsupported
    );

    let mut pair = settled(&Plan::dial(["/a"])?, &listener.ask_about_others());
    assert_eq!(describe(pair.server.step())?, "asked /a");
    pair.server.answer(true);
    pair.settle();
    assert_eq!(describe(pair.client.step())?, "agreed /a");

    let offer: Plan = Plan::tentacle_dial("/sync", ["1", "2", "3"])?;
    let mut pair = settled(&offer, &Plan::tentacle_listen([("/sync", ["1", "2"])])?);
    assert_eq!(describe(pair.client.step())?, "agreed /sync2");
    Ok(())
}

fn lazy_negotiator() -> Result<(), Error> {
    let mut dialer = Negotiator::new(&Plan::dial(["/a"])?.lazy());
    assert_eq!(describe(dialer.step())?, "assumed /a");
    let taken: usize = dialer.send_early(b"early");
    assert_eq!(taken, 5);

    let listener = Negotiator::new(&Plan::listen(["/a"])?);
    assert!(listener.wants_input());
    let mut pair = Pair::new(dialer, listener);
    pair.settle();
    assert_eq!(describe(pair.server.step())?, "agreed /a");
    let surplus: Bytes = pair.server.take_surplus();
    assert_eq!(surplus, "early");
    Ok(())
}

fn on_a_pure_stream() -> Result<(), Error> {
    let mut pair = Pair::new(
        Session::client(Config::default()),
        Session::server(Config::default()),
    );
    let near = pair.client.open()?;
    let () = pair.client.negotiate(near, &Plan::dial(["/a"])?)?;
    let far = pair
        .run_until(|pair| pair.server.accept())
        .unwrap()?
        .expect("a stream");
    pair.server
        .negotiate(far, &Plan::listen(["/b"])?.ask_about_others())?;
    pair.settle();
    assert_eq!(describe(pair.server.negotiation_step(far))?, "asked /a");
    pair.server.answer(far, true);
    pair.settle();
    assert_eq!(describe(pair.client.negotiation_step(near))?, "agreed /a");
    Ok(())
}

async fn on_transports(sim: Sim) -> Result<(), Error> {
    let (dial, listen) = (Plan::dial(["/a"])?.lazy(), Plan::listen(["/b"])?);
    let (near, far) = sim.link(Faults::default());
    let mut dialer: Negotiated<End, SimClock> = Negotiated::new(near, sim.clock(), &dial).await?;
    let accepting =
        Negotiated::with_predicate(far, sim.clock(), &listen, |name: &str| name == "/a");
    let ((), listener) = try_join(dialer.confirmed(), accepting).await?;
    let agreement: &Agreement = listener.agreement();
    assert_eq!(agreement.protocol(), "/a");

    let (mut far, surplus): (End, Bytes) = listener.into_parts().await?;
    assert!(surplus.is_empty());
    poll_fn(|cx| dialer.poll_shutdown(cx)).await.unwrap();
    assert_eq!(poll_fn(|cx| far.poll_read(cx, &mut [0])).await.unwrap(), 0);

    let (mut near, far) = sim.link(Faults::default());
    let clock = sim.clock();
    sim.spawn(async move { Negotiated::new(far, clock, &listen).await.map(drop) });
    let names: Vec<String> = Negotiated::list_protocols(&mut near, sim.clock()).await?;
    assert_eq!(names, ["/b"]);
    Ok(())
}

async fn on_streams(sim: Sim) -> Result<(), Error> {
    let (near, far) = sim.link(Faults::default());
    let (client, driver) = Connection::client(near, sim.clock(), Config::default());
    sim.spawn(driver);
    let (server, driver) = Connection::server(far, sim.clock(), Config::default());
    sim.spawn(driver);
    let listen = Plan::listen(["/b"])?;
    sim.spawn(async move {
        let mut held: Vec<Stream> = Vec::new();
        while let Ok(Some(mut stream)) = server.accept().await {
            let _: Result<Agreement, Error> = stream
                .negotiate_with_predicate(&listen, |name: &str| name == "/a")
                .await;
            held.push(stream);
        }
    });

    let lazy = Plan::dial(["/a"])?.lazy();
    let mut whole = client.open().await?;
    let assumed: Agreement = whole.negotiate(&lazy).await?;
    assert_eq!((assumed.protocol(), assumed.version()), ("/a", None));
    let () = whole.confirmed().await?;

    let mut split = client.open().await?;
    split.negotiate(&lazy).await?;
    let (mut send, _recv) = split.into_split();
    let () = send.confirmed().await?;

    let names: Vec<String> = client.open().await?.list_protocols().await?;
    assert_eq!(names, ["/b"]);
    Ok(())
}
