async fn post(client: &Client, request: Request<()>, body: Bytes) -> Result<Bytes, Error> {
    let (mut upload, response) = client.open(request).await?;
    // A server may answer early and stop the upload, so only the response tells how the request went.
    let _ = upload.send(body).await.and_then(|()| upload.finish());
    drop(upload); // if it is unfinished for any other reason, this fails the response
    response.await?.body_mut().recv_to_end(1 << 20).await
}

// A task for each request that `Server::accept` gives.
async fn answer(mut request: Request<RecvHalf>, responder: Responder) -> Result<(), Error> {
    let body = request.body_mut().recv_to_end(1 << 20).await?;
    let mut download = responder.respond(Response::new(()))?;
    download.send(body).await?;
    download.finish()
}
