//! Each scenario runs on libp2p-yamux too, at either end and at both, which shows that it asks for what that muxer does.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures::executor::block_on;
use futures::future::join;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use libp2p_core::muxing::{StreamMuxerBox, StreamMuxerExt, SubstreamBox};
use libp2p_core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade};
use sansmux::testing::{Faults, Pattern, Sim};

struct Link {
    sim: Sim,
    ends: [Option<StreamMuxerBox>; 2],
}

fn on_each_pair(scenario: impl Fn(Link)) {
    macro_rules! muxer {
        ($is_ours:expr, $upgrade:ident, $end:expr) => {
            Some(match $is_ours {
                true => StreamMuxerBox::new(
                    block_on(sansmux_libp2p::Config::default().$upgrade($end.into_io(), ""))
                        .unwrap(),
                ),
                false => StreamMuxerBox::new(
                    block_on(libp2p_yamux::Config::default().$upgrade($end.into_io(), "")).unwrap(),
                ),
            })
        };
    }
    for are_ours in [[false, false], [true, false], [false, true], [true, true]] {
        println!("sansmux at the dialer and at the listener: {are_ours:?}");
        let sim = Sim::new(0);
        // As on TCP, a flush cannot fail. libp2p-yamux would end there, with its input unread.
        let (near, far) = sim.link(Faults::default().send_buffer(64 << 10));
        let ends = [
            muxer!(are_ours[0], upgrade_outbound, near),
            muxer!(are_ours[1], upgrade_inbound, far),
        ];
        scenario(Link { sim, ends });
    }
}

impl Link {
    /// Runs both muxers beside `poll`, as swarms do. `None` if it still waits when nothing moves.
    fn until_idle<T>(
        &mut self,
        mut poll: impl FnMut(&mut [Option<StreamMuxerBox>; 2], &mut std::task::Context<'_>) -> Poll<T>,
    ) -> Option<T> {
        let run = poll_fn(|cx| {
            for end in &mut self.ends {
                end.take_if(|muxer| muxer.poll_unpin(cx).is_ready());
            }
            poll(&mut self.ends, cx)
        });
        self.sim.run(self.sim.until_idle(run)).unwrap()
    }

    fn attempt<F: Future>(&mut self, future: F) -> Option<F::Output> {
        let mut future = pin!(future);
        self.until_idle(|_, cx| future.poll_unpin(cx))
    }

    fn settle(&mut self) {
        self.attempt(std::future::pending::<()>());
    }

    /// The dialer's end and the listener's, once a byte has gone each way.
    fn stream(&mut self) -> (SubstreamBox, SubstreamBox) {
        let near = self.until_idle(|ends, cx| ends[0].as_mut().unwrap().poll_outbound_unpin(cx));
        let mut near = near.expect("the open waits").unwrap();
        self.attempt(near.write_all(b"?")).unwrap().unwrap();
        let far = self.until_idle(|ends, cx| ends[1].as_mut().unwrap().poll_inbound_unpin(cx));
        let mut far = far.expect("no stream comes").unwrap();
        self.attempt(far.write_all(b"!")).unwrap().unwrap();
        for stream in [&mut near, &mut far] {
            self.attempt(stream.read_exact(&mut [0])).unwrap().unwrap();
        }
        (near, far)
    }

    fn read_to_end(&mut self, stream: &mut SubstreamBox) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.attempt(stream.read_to_end(&mut bytes))
            .expect("no end comes")
            .unwrap();
        bytes
    }

    /// Closes the dialer's muxer. No timer is waited for.
    fn close(&mut self) {
        let closing = self.ends[0].take().unwrap().close();
        self.attempt(closing).expect("the close waits").unwrap();
        self.settle();
    }
}

#[test]
fn an_answer_that_is_dropped_after_the_peers_close_ends_with_fin() {
    on_each_pair(|mut link| {
        let (mut near, mut far) = link.stream();
        link.attempt(near.close()).unwrap().unwrap();
        link.settle();
        link.attempt(far.write_all(b"answer")).unwrap().unwrap();
        drop(far);
        assert_eq!(link.read_to_end(&mut near), b"answer");
        let frames = link.sim.transcript();
        assert!(
            frames.matches("FIN").count() == 2 && !frames.contains("RST"),
            "{frames}"
        );
    });
}

#[test]
fn a_stream_that_is_dropped_open_reads_as_the_end_and_can_be_closed() {
    on_each_pair(|mut link| {
        let (mut near, mut far) = link.stream();
        link.attempt(near.write_all(b"message")).unwrap().unwrap();
        drop(near);
        assert_eq!(link.read_to_end(&mut far), b"message");
        assert!(link.sim.transcript().contains("RST"));
        link.attempt(far.write_all(b"late")).unwrap().unwrap_err();
        link.attempt(far.close()).unwrap().unwrap();
    });
}

#[test]
fn five_hundred_streams_can_be_held() {
    on_each_pair(|mut link| {
        let mut streams: Vec<_> = (0..500).map(|_| link.stream()).collect();
        let (near, far) = streams.last_mut().unwrap();
        link.attempt(near.close()).unwrap().unwrap();
        assert_eq!(link.read_to_end(far), b"");
    });
}

#[test]
fn a_close_does_not_wait_for_an_idle_stream() {
    on_each_pair(|mut link| {
        let (_near, mut far) = link.stream();
        link.close();
        assert!(link.ends[1].is_none());
        assert_eq!(link.read_to_end(&mut far), b"");
    });
}

#[test]
fn all_that_was_written_reaches_a_reader_that_pauses_past_the_close() {
    on_each_pair(|mut link| {
        let (mut near, mut far) = link.stream();
        let (data, mut written) = (Pattern::new(1).bytes(0, 1 << 20), 0);
        while let Some(count) = link.attempt(near.write(&data[written..])) {
            written += count.unwrap();
        }
        assert!(written > 200_000);
        drop(near);
        link.close();
        assert!(link.read_to_end(&mut far) == data[..written]);
    });
}

#[test]
fn a_close_sends_what_is_still_queued() {
    on_each_pair(|mut link| {
        let (mut near, mut far) = link.stream();
        let data = Pattern::new(1).bytes(0, 150_000);
        let written = near.write(&data).now_or_never().unwrap().unwrap();
        link.close();
        assert!(link.read_to_end(&mut far) == data[..written]);
    });
}

#[test]
fn many_windows_pass_both_ways_at_once() {
    on_each_pair(|mut link| {
        let data = Pattern::new(1).bytes(0, 3 << 20);
        let exchange = async |stream: SubstreamBox| {
            let ((mut reader, mut writer), mut read) = (stream.split(), Vec::new());
            let write = async { writer.write_all(&data).await.and(writer.close().await) };
            let (written, ended) = join(write, reader.read_to_end(&mut read)).await;
            written.and(ended).unwrap();
            assert!(read == data);
        };
        let (near, far) = link.stream();
        link.attempt(join(exchange(near), exchange(far)))
            .expect("it hangs");
    });
}

#[test]
fn a_close_waits_for_a_layer_that_holds_bytes_back() {
    let sim = Sim::new(0);
    let (near, far) = sim.link(Faults::default().send_buffer(4 << 10));
    let buffered = futures::io::BufWriter::with_capacity(1 << 20, near.into_io());
    let config = sansmux_libp2p::Config::default;
    let near = block_on(config().upgrade_outbound(buffered, "")).unwrap();
    let far = block_on(config().upgrade_inbound(far.into_io(), "")).unwrap();
    let ends = [StreamMuxerBox::new(near), StreamMuxerBox::new(far)].map(Some);
    let mut link = Link { sim, ends };
    let (mut near, mut far) = link.stream();
    let data = Pattern::new(1).bytes(0, 200_000);
    let paused = link.ends[1].take();
    link.attempt(near.write_all(&data)).unwrap().unwrap();
    let mut closing = link.ends[0].take().unwrap().close();
    // The muxer's timers are real. These steps outlast its wait for a confirmation, and the grace after that.
    for _ in 0..16 {
        assert!(link.attempt(&mut closing).is_none());
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    link.ends[1] = paused;
    link.attempt(closing).expect("the close waits").unwrap();
    assert!(link.read_to_end(&mut far) == data);
}
