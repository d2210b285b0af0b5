# yamux against four implementations, in both roles. docs/yamux-peers.md explains their limits.

build_our_peer
build_rust rust-peers --bin yamux-peer --bin tokio-yamux-peer
build_go hashicorp-peer golang-github-hashicorp-yamux-dev
install_npm libp2p-js-peer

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
    echo_cases yamux hashicorp "$role" "$all" "$peers/hashicorp-peer"
    echo_cases yamux js-libp2p "$role" "$all" node libp2p-js-peer/yamux-peer.js
done
