# tonic on smol against Python's grpcio, in both roles.

install_python grpc grpcio==1.86.1 protobuf==7.37.1
build_rust integrations --bin tonic-server --bin tonic-client
grpcio=("$python" integrations/grpc-peer.py)

for check in unary many-at-once {client,server,both}-streaming error-{status,in-stream} cancel-{unary,stream}; do
    run_case "grpcio client, $check" "$peers/tonic-server" -- "${grpcio[@]}" '{address}' "$check"
    run_case "grpcio server, $check" "${grpcio[@]}" serve -- "$peers/tonic-client" '{address}' "$check"
done
