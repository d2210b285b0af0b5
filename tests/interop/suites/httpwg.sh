# httpwg's conformance cases against our server. It needs Linux with io_uring.

total=107

build_our_peer
build_ours http2-scenarios -p sansmux-tests --bin http2-scenarios
PATH+=:$target/interop/httpwg/bin
command -v httpwg >/dev/null ||
    setup httpwg cargo install httpwg-cli --version 0.2.5 --locked --debug --root "$target/interop/httpwg"

# score_case NAME REQUIRED SERVER-COMMAND...
score_case() {
    local required=$2 log=$scratch/httpwg.log started passed score name
    start_server "${@:3}"
    # It exits 1 on any miss, so the count decides.
    SEQUENTIAL=1 limited "$case_seconds" httpwg --verbose --address "$address" \
        --frame-timeout 1000 --connect-timeout 3000 >"$log" 2>&1 || true

    # A case that panics prints no verdict, so a miss is one that started and did not pass.
    started=$(sed -n 's/.*Running test: //p' "$log" | sort)
    passed=$(sed -n 's/.*Test passed: //p' "$log" | sort)
    comm -23 <(echo "$started") <(echo "$passed") | sed "s/^/     $suite: missed /"

    score=$(grep -c 'Test passed: ' "$log" || true)
    name="$suite: $1, $score of $total cases, $required required"
    if ((score >= required)) && server_is_running && ! grep -q panicked "$scratch/server.log"; then
        record ok "$name"
    else
        record FAIL "$name" "$log" "$scratch/server.log"
    fi
}

score_case strict_field_values "$total" "$peers/http2-scenarios" serve-strict
# By default, blanks around a value are trimmed where RFC 9113 wants the request rejected.
score_case default 105 "$peer" serve --wire http2 --runtime tokio --listen 127.0.0.1:0
