package hdfswire

import (
	"crypto/hmac"
	"crypto/sha256"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// An Access is what a block token allows.
type Access uint32

// The kinds of access. Only datanodes get AccessCopy, which installs a whole replica.
const (
	AccessRead  Access = 1
	AccessWrite Access = 2
	AccessCopy  Access = 3
)

// tokenLifetime is Hadoop's. Clients ask for a new token when one is refused.
const tokenLifetime = 10 * time.Hour

// A TokenKey signs and checks block tokens. The namenode shares it with its datanodes.
type TokenKey []byte

// Issue returns a token for one block.
func (k TokenKey) Issue(now time.Time, block uint64, access ...Access) *pb.Token {
	identifier := &pb.TokenIdentifier{Expiry: new(now.Add(tokenLifetime).UnixMilli()), Block: &block}
	for _, a := range access {
		identifier.Modes = append(identifier.Modes, uint32(a))
	}
	encoded, _ := proto.Marshal(identifier) // It has no required fields.
	return &pb.Token{Identifier: encoded, Password: k.sign(encoded), Kind: new("HDFS_BLOCK_TOKEN"), Service: new("")}
}

// NoToken returns the token that allows nothing, for replies that must carry one.
func NoToken() *pb.Token {
	return &pb.Token{Identifier: []byte{}, Password: []byte{}, Kind: new(""), Service: new("")}
}

// Check returns an AccessDenied error unless token allows that access to the block.
func (k TokenKey) Check(now time.Time, token *pb.Token, block uint64, access Access) error {
	var identifier pb.TokenIdentifier
	switch {
	case len(k) == 0 || !hmac.Equal(token.GetPassword(), k.sign(token.GetIdentifier())) || proto.Unmarshal(token.GetIdentifier(), &identifier) != nil:
		return AccessDenied.Errorf("the token for block %d was not issued by this cluster's namenode", block)
	case identifier.GetBlock() != block || !slices.Contains(identifier.Modes, uint32(access)):
		return AccessDenied.Errorf("the token does not allow this use of block %d", block)
	case identifier.GetExpiry() < now.UnixMilli():
		return AccessDenied.Errorf("the token for block %d has expired", block)
	}
	return nil
}

func (k TokenKey) sign(identifier []byte) []byte {
	mac := hmac.New(sha256.New, k)
	mac.Write(identifier)
	return mac.Sum(nil)
}
