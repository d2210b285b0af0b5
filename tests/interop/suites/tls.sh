# Both wires over tokio-rustls and futures-rustls, and HTTPS against curl.

need_debian curl
build_rust integrations --bin tls-peer
libraries=(tokio-rustls futures-rustls)
certificate=$scratch/certificate.pem

for library in "${libraries[@]}"; do
    for check in get streamed-body other-alpn no-alpn; do
        run_case "curl, $library, $check" "$peers/tls-peer" serve "$library" "$certificate" -- \
            integrations/curl-check "$check" 'https://{address}' --cacert "$certificate"
    done
done

# transfer_case WIRE CLIENT-LIBRARY SERVER-LIBRARY CLOSER
transfer_case() {
    local name="$suite: $1 into a full socket, $2 client, $3 server, $4" log=$scratch/transfer.log
    if limited "$case_seconds" "$peers/tls-peer" transfer "$@" >"$log" 2>&1; then
        record ok "$name"
    else
        record FAIL "$name" "$log"
    fi
}

for wire in yamux http2; do
    for client in "${libraries[@]}"; do
        for server in "${libraries[@]}"; do
            transfer_case "$wire" "$client" "$server" client-closes
            transfer_case "$wire" "$client" "$server" server-closes
        done
    done
done
