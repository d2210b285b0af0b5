# Our pool against Debian's h2o.

need_debian libssl3 libstdc++6 libyaml-0-2 zlib1g
unpack_debian h2o
build_our_peer

for runtime in "${runtimes[@]}"; do
    run_case "a pool on $runtime" http2-peers/serve-h2o "$target/interop/h2o/usr/bin/h2o" -- \
        "$peer" load --runtime "$runtime" --connect '{address}' --requests 20000 --concurrency 300
done
