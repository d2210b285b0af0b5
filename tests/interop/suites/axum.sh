# An axum Router on smol, against curl.

need_debian curl
build_rust integrations --bin axum-server

for check in get head no-route wrong-method extracted-body streamed-body expect-continue; do
    run_case "$check" "$peers/axum-server" -- \
        integrations/curl-check "$check" 'http://{address}' --http2-prior-knowledge
done

name="$suite: a concurrency limit holds across connections"
if limited "$setup_seconds" cargo test --locked --manifest-path integrations/Cargo.toml --target-dir "$target" \
    --test limits >"$scratch/limits.log" 2>&1; then
    record ok "$name"
else
    record FAIL "$name" "$scratch/limits.log"
fi
