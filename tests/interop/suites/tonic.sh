# tonic on smol against Python's grpcio, in both roles.

install_python grpc grpcio==1.86.1 protobuf==7.37.1
build_rust integrations --bin tonic-server --bin tonic-client
build_ours idle-client -p sansmux-tests --bin idle-client
grpcio=("$python" integrations/grpc-peer.py)

# Our client's clock and the server's ping policy both run this many times too fast.
speed=20
idle=("$peers/idle-client" --connect '{address}' --speed "$speed" --seconds 400)
for call in quiet-call no-call; do
    options=()
    if [[ $call == quiet-call ]]; then options=(--grpc-call); fi
    background_case "grpcio server, $call, default keep-alive" "${grpcio[@]}" serve "$speed" -- \
        "${idle[@]}" "${options[@]}"
    # The control: the policy is in force, and an explicit keep-alive sends the pings that break it.
    background_case "grpcio server, $call, explicit keep-alive" "${grpcio[@]}" serve "$speed" -- \
        "${idle[@]}" "${options[@]}" --keep-alive 30 --expect-failure too_many_pings
done

for check in unary many-at-once {client,server,both}-streaming error-{status,in-stream} cancel-{unary,stream}; do
    run_case "grpcio client, $check" "$peers/tonic-server" -- "${grpcio[@]}" '{address}' "$check"
    run_case "grpcio server, $check" "${grpcio[@]}" serve -- "$peers/tonic-client" '{address}' "$check"
done
for check in padded-status graceful-restarts hard-stop deadline; do
    run_case "grpcio server, $check" "${grpcio[@]}" serve -- "$peers/tonic-client" '{address}' "$check"
done
run_case 'grpcio client, deadline' "$peers/tonic-server" -- "${grpcio[@]}" '{address}' deadline
run_case 'grpcio client, Unix socket' "$peers/tonic-server" "$scratch/grpc.sock" -- "${grpcio[@]}" '{address}' unary
wait
