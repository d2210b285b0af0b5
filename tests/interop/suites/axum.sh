# An axum Router on smol, against curl.

need_debian curl
build_rust integrations --bin axum-server

for check in get head no-route wrong-method extracted-body streamed-body; do
    run_case "$check" "$peers/axum-server" -- \
        integrations/curl-check "$check" 'http://{address}' --http2-prior-knowledge
done
