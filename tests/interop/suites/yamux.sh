# yamux against four implementations, in both roles. docs/yamux-peers.md explains their limits.

build_our_peer
build_ours yamux-scenarios -p sansmux-tests --bin yamux-scenarios
build_rust rust-peers --bin yamux-peer --bin yamux12-peer --bin tokio-yamux-peer
build_go hashicorp-peer golang-github-hashicorp-yamux-dev
install_npm libp2p-js-peer

scenarios=$peers/yamux-scenarios
hashicorp=$peers/hashicorp-peer
load=(--connect '{address}' --streams)

background_case 'hashicorp server first reads a dropped stream after 12 s' "$hashicorp" sink --read-after 12s -- \
    ./expect-log 'read 1 streams and 100000 bytes' "$scenarios" one-way "${load[@]}" 1 --bytes 100000
background_case 'hashicorp server accepts 600 one-way messages 3 s late' "$hashicorp" sink --accept-after 3s -- \
    ./expect-log 'read 600 streams and 60000 bytes' "$scenarios" one-way "${load[@]}" 600 --bytes 100
background_case 'hashicorp server accepts 600 requests 3 s late' "$hashicorp" serve --accept-after 3s -- \
    "$scenarios" echo "${load[@]}" 600 --bytes 100
run_case 'hashicorp client, a server that drains with an early GoAway' "$scenarios" drain -- \
    ./expect-log 'ended Ok(())' "$hashicorp" outlast --connect '{address}' --bytes 1000000
run_case 'yamux 0.12.1 server, a finish that comes late' "$peers/yamux12-peer" serve --listen 127.0.0.1:0 -- \
    "$scenarios" late-finish "${load[@]}" 50 --bytes 100

# Loads are STREAMSxBYTES. A window is 262,144 bytes, and 256 opens may be unacknowledged.
empty=8x0
many=500x1000
one_window=8x262144
past_the_window='4x4000000 300x300000'
all="$empty $many $past_the_window"

# As a client, `yamux` never announces a stream that it does not write to.
echo_cases yamux yamux client "$many $past_the_window" "$peers/yamux-peer"
echo_cases yamux yamux server "$all" "$peers/yamux-peer"

echo_cases yamux tokio-yamux client "$all" "$peers/tokio-yamux-peer"
# `tokio-yamux` ignores credit that follows a FIN, so it can echo only one window for certain.
echo_cases yamux tokio-yamux server "$empty $many $one_window" "$peers/tokio-yamux-peer"

for role in client server; do
    echo_cases yamux hashicorp "$role" "$all" "$hashicorp"
    echo_cases yamux js-libp2p "$role" "$all" node libp2p-js-peer/yamux-peer.js
done
wait
