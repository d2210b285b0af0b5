# Negotiation against the crate `multistream-select`, js-libp2p and a tentacle service, in both roles.

need_debian libssl-dev pkg-config
build_our_peer
build_ours negotiation-peer -p sansmux-tests --bin negotiation-peer
build_rust rust-peers --bin yamux-peer
build_rust tentacle-peer
install_npm libp2p-js-peer

declare -A programs=(
    [sansmux]=$target/debug/negotiation-peer
    [rust-libp2p]=$peers/yamux-peer
    [js-libp2p]=libp2p-js-peer/yamux-peer.js
    [tentacle]=$peers/tentacle-peer
)

# outcome_case NAME OUTCOME 'LISTENER-OPTIONS' CLIENT-ARGUMENT...
# Runs the program of $dialer against that of $listener, negotiating on $place.
outcome_case() {
    local options
    read -ra options <<<"$3"
    run_case "$dialer dials $listener, $place, $1" \
        "${programs[$listener]}" serve --listen 127.0.0.1:0 --on "$place" "${options[@]}" -- \
        ./expect-outcome "$2" "${programs[$dialer]}" "${@:4}" --connect '{address}' --on "$place"
}

multistream_cases() {
    local name=/echo/1.0.0 check=(check --streams 8 --bytes 300000)
    if [[ $place == connection ]]; then name=/yamux/1.0.0; fi
    # The longest name that every implementation takes; its length needs two bytes.
    local long=/$(printf 'x%.0s' {1..1022})
    local known="--protocols /other,$name,$long" agreed="agreed $name"

    outcome_case 'first candidate' "$agreed" "$known" "${check[@]}" --protocols "$name,/other"
    outcome_case 'third candidate' "$agreed" "$known" "${check[@]}" --protocols "/a,/b,$name"
    outcome_case 'long name' "agreed $long" "$known" "${check[@]}" --protocols "$long"
    outcome_case 'all refused' refused "$known" "${check[@]}" --protocols /a,/b,/c
    # js-libp2p has no lazy dialer.
    if [[ $dialer != js-libp2p ]]; then
        check+=(--lazy)
        outcome_case 'lazy' "$agreed" "$known" "${check[@]}" --protocols "$name"
        outcome_case 'lazy, short' "$agreed" "$known" check --streams 8 --bytes 10 --lazy --protocols "$name"
        outcome_case 'lazy after a refusal' "$agreed" "$known" "${check[@]}" --protocols "/a,$name"
        outcome_case 'lazy, confirmed' "$agreed" "$known" "${check[@]}" --confirm --protocols "$name"
        outcome_case 'lazy, refused' refused "$known" "${check[@]}" --confirm --protocols /a
    fi
    # The others answer `ls`, but never ask.
    if [[ $dialer == sansmux ]]; then
        outcome_case ls "listed /other,$name" "--protocols /other,$name" list
    fi
}

tentacle_cases() {
    local check=(check --streams 1 --bytes 100000) known='--protocols /p2p/1,/p2p/2 --versions 0.0.1,0.0.2,0.0.4'
    outcome_case 'one version' 'agreed /p2p/2 0.0.1' "$known" "${check[@]}" --protocols /p2p/2 --versions 0.0.1
    outcome_case 'highest shared version' 'agreed /p2p/1 0.0.2' "$known" \
        "${check[@]}" --protocols /p2p/1 --versions 0.0.1,0.0.2,0.0.3
    outcome_case 'bytewise order' 'agreed /p2p/1 9' '--protocols /p2p/1 --versions 10,9' \
        "${check[@]}" --protocols /p2p/1 --versions 10,9
    outcome_case 'no shared version' refused "$known" "${check[@]}" --protocols /p2p/1 --versions 0.0.3
    outcome_case 'unknown name' refused "$known" "${check[@]}" --protocols /p2p/3 --versions 0.0.1
    if [[ $dialer == sansmux ]]; then
        outcome_case lazy 'agreed /p2p/1 0.0.2' "$known" "${check[@]}" --lazy --protocols /p2p/1 --versions 0.0.2
        outcome_case 'lazy, refused' refused "$known" "${check[@]}" --lazy --confirm --protocols /p2p/1 --versions 0.0.3
    else
        outcome_case 'two protocols' 'agreed /p2p/1 0.0.4;agreed /p2p/2 0.0.4' "$known" \
            "${check[@]}" --protocols /p2p/1,/p2p/2 --versions 0.0.4
    fi
}

# peer_cases OTHER: `peer --negotiate multistream` on $runtime, in both roles.
peer_cases() {
    local theirs=(--on streams --protocols /echo/1.0.0) load=(--connect '{address}' --streams 300 --bytes 1000)
    local ours=(--wire yamux --negotiate multistream --runtime "$runtime")
    run_case "$1 dials peer on $runtime" \
        "$peer" serve "${ours[@]}" -- "${programs[$1]}" check "${theirs[@]}" "${load[@]}"
    run_case "peer on $runtime dials $1" \
        "${programs[$1]}" serve --listen 127.0.0.1:0 "${theirs[@]}" -- "$peer" check "${ours[@]}" "${load[@]}"
}

for other in rust-libp2p js-libp2p; do
    for place in streams connection; do
        dialer=sansmux listener=$other multistream_cases
        dialer=$other listener=sansmux multistream_cases
    done
    for runtime in "${runtimes[@]}"; do peer_cases "$other"; done
done

place=streams
dialer=sansmux listener=tentacle tentacle_cases
dialer=tentacle listener=sansmux tentacle_cases

for runtime in "${runtimes[@]}"; do
    ours=(--wire yamux --negotiate tentacle --runtime "$runtime")
    run_case "tentacle dials peer on $runtime" "$peer" serve "${ours[@]}" -- \
        "${programs[tentacle]}" check --connect '{address}' --protocols /p2p/1 --versions 0.0.1 --bytes 1000000
    # A tentacle service has no half-close and takes one stream a protocol, so it cannot answer `peer check`.
    run_case "peer on $runtime dials a listener for tentacle's default protocol" \
        "${programs[sansmux]}" serve --on streams --protocols /p2p/1 --versions 0.0.1 -- \
        "$peer" check "${ours[@]}" --connect '{address}' --streams 300 --bytes 1000
done
