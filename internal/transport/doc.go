// Package transport carries all of Millrace's own protocols: typed calls and streams over
// yamux, over mutual TLS derived from the cluster's [Secret].
//
// # Use
//
// Both sides share a declaration, which names an endpoint and fixes its message types:
//
//	const Status = transport.Method[StatusRequest, StatusReply]("jobtracker.Status") // one request, one reply
//	const Track = transport.Duplex[Report, Order]("jobtracker.Track")                // messages both ways
//	const Fetch = transport.Bulk[FetchRequest, struct{}]("tasktracker.Fetch")        // the same, for much data
//
//	server := transport.NewServer(secret, "jobtracker", log)
//	Status.Handle(server, func(ctx context.Context, r StatusRequest) (StatusReply, error) { ... })
//	Fetch.Handle(server, func(ctx context.Context, s *transport.Stream[struct{}, FetchRequest]) error {
//		request, err := s.Recv()
//		...
//		_, err = io.Copy(s, file)
//		return err // The client's Read ends with this error, or with io.EOF for nil.
//	})
//	err := server.Serve(ctx, listener)
//
//	client := transport.NewClient(secret, sourceHost)
//	reply, err := Status.Call(ctx, client, address, StatusRequest{...})
//	s, err := Fetch.Open(ctx, client, address)
//	defer s.Close()
//	err = s.Send(FetchRequest{...})
//	_, err = io.Copy(w, s)
//
// A client keeps two connections to each address, so that [Bulk] streams never delay the
// rest. It dials again after a connection is lost, but never repeats a call. A peer that
// falls silent is dropped within about 40 seconds; see [Client.Timeout].
//
// # Messages
//
// A message is a plain struct, sent as CBOR with its exported fields named. A receiver
// ignores fields that it does not know and leaves absent ones zero, so a later release may
// add fields and endpoints, but may not rename a field or change its type. Fields cannot
// be interfaces, error included. Each message is decoded into a fresh value that shares no
// memory with anything else. One that is over [MaxMessageSize] is refused.
//
// # Errors
//
// A handler's error reaches the caller as a [*RemoteError] with the same text, which still
// matches any [Code] in it and the sentinels of io/fs and context. Every other error means
// that the peer was not reached or was lost, and the handler may or may not have run. Of
// those, [ErrWrongSecret] and [ErrIncompatible] are not worth a retry.
package transport
