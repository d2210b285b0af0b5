# Our HTTP/2 client against Debian's nginx.

need_debian libcrypt1 libpcre2-8-0 libssl3 zlib1g
unpack_debian nginx
build_ours programs -p sansmux-tests --bin http2-scenarios --bin idle-client --bin peer
build_ours http2-get -p sansmux-tokio --example http2-get

serve=(nginx-peer/serve "$target/interop/nginx/usr/sbin/nginx")

background_case 'an idle client outlives 20 keep-alive intervals' "${serve[@]}" -- \
    "$peers/idle-client" --connect '{address}' --speed 30 --seconds 620
run_case 'a field that ends in a blank' "${serve[@]}" -- \
    "$peers/http2-scenarios" check --connect '{address}' --scenario padded-field --bytes 0
for signal in HUP QUIT; do
    run_case "a download outlasts SIG$signal" "${serve[@]}" -- \
        nginx-peer/download-across "$signal" '{address}' "$peers/examples/http2-get"
done

# pool_case NAME DIRECTIVES steady|reloading LEAST-CONNECTIONS CONCURRENCY
pool_case() {
    local runtime
    for runtime in "${runtimes[@]}"; do
        run_case "a pool on $runtime, $1" "${serve[@]}" "$2" -- \
            nginx-peer/load "$3" "$4" "$peer" --runtime "$runtime" --connect '{address}' --concurrency "$5"
    done
}
pool_case '100 requests a connection' 'keepalive_requests 100;' steady 200 300
pool_case '4 streams a connection' 'http2_max_concurrent_streams 4; keepalive_requests 100000;' steady 16 200
pool_case 'reloads' 'keepalive_requests 100000;' reloading 3 100
wait
