package dfs

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/millrace-project/millrace/conf"
)

// s3Settings is all that a client depends on. Equal settings share one client.
type s3Settings struct {
	bucket, endpoint, region    string
	accessKey, secretKey, token string
	provider                    string
	encryption, encryptionKey   string
	pathStyle, tls              bool
	partSize                    int64
	tries                       int
}

// s3FromEnvironment returns what AWS's variables and credentials file add to c.
func s3FromEnvironment(c *conf.Conf) map[string]string {
	values := map[string]string{}
	if conf.IdentitySealed.Get(c) {
		return values
	}
	if !conf.S3AccessKey.IsSet(c) {
		sources := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
		if found, err := sources.GetWithContext(nil); err == nil && found.AccessKeyID != "" {
			values[conf.S3AccessKey.Key] = found.AccessKeyID
			values[conf.S3SecretKey.Key] = found.SecretAccessKey
			values[conf.S3SessionToken.Key] = found.SessionToken
		}
	}
	if endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" && !conf.S3Endpoint.IsSet(c) {
		values[conf.S3Endpoint.Key] = endpoint
	}
	if region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")); region != "" && !conf.S3Region.IsSet(c) {
		values[conf.S3Region.Key] = region
	}
	return values
}

func newS3Settings(c *conf.Conf, bucket string) (s3Settings, error) {
	values := s3FromEnvironment(c)
	prefix := "fs.s3a.bucket." + bucket + "."
	if _, own := c.Lookup(prefix + "access.key"); own {
		values[conf.S3SessionToken.Key] = "" // It belongs to another key.
	}
	for key, value := range c.Values() {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			values["fs.s3a."+rest] = value
		}
	}
	c, err := c.With(values)
	if err != nil {
		return s3Settings{}, err
	}
	return s3Settings{
		bucket: bucket, endpoint: conf.S3Endpoint.Get(c), region: conf.S3Region.Get(c),
		accessKey: conf.S3AccessKey.Get(c), secretKey: conf.S3SecretKey.Get(c), token: conf.S3SessionToken.Get(c),
		provider:   conf.S3Provider.Get(c),
		encryption: conf.S3Encryption.Get(c), encryptionKey: conf.S3EncryptionKey.Get(c),
		pathStyle: conf.S3PathStyle.Get(c), tls: conf.S3TLS.Get(c),
		partSize: max(conf.S3PartSize.Get(c), minPartSize), tries: conf.S3Attempts.Get(c),
	}, nil
}

func (s s3Settings) credentials() (*credentials.Credentials, error) {
	switch {
	case strings.Contains(s.provider, "AssumedRole"):
		return nil, fmt.Errorf("%s: assumed roles are not supported; give the role's temporary keys", conf.S3Provider.Key)
	case strings.Contains(s.provider, "Anonymous") && (s.accessKey == "" || !strings.Contains(s.provider, ",")):
		return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), nil
	case s.accessKey != "" && s.secretKey != "":
		return credentials.NewStaticV4(s.accessKey, s.secretKey, s.token), nil
	case strings.Contains(s.provider, "Instance"):
		// Only on request, since on a cluster the role is the tasktracker's and not the submitter's.
		return credentials.NewIAM(""), nil
	}
	return nil, fmt.Errorf("no credentials for the bucket %s: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or %s and %s, or %s=Anonymous for a public bucket",
		s.bucket, conf.S3AccessKey.Key, conf.S3SecretKey.Key, conf.S3Provider.Key)
}

func newS3(s s3Settings) (FS, error) {
	keys, err := s.credentials()
	if err != nil {
		return nil, err
	}
	options := &minio.Options{Creds: keys, Secure: s.tls, Region: s.region, MaxRetries: s.tries}
	if s.pathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	host := s.endpoint
	if u, err := url.Parse(host); err == nil && u.Host != "" {
		host, options.Secure = u.Host+strings.TrimSuffix(u.Path, "/"), u.Scheme == "https"
	}
	transport, err := minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, err
	}
	options.Transport = fencedTransport{transport}
	store := &s3FS{s3Settings: s}
	if store.api, err = minio.NewCore(host, options); err != nil {
		return nil, fmt.Errorf("%s=%s: %w", conf.S3Endpoint.Key, s.endpoint, err)
	}
	switch s.encryption {
	case "":
	case "AES256":
		store.sse = encrypt.NewSSE()
	case "SSE-KMS":
		store.sse, err = encrypt.NewSSEKMS(s.encryptionKey, nil)
	default:
		err = fmt.Errorf("%s=%s is not supported; use AES256 or SSE-KMS", conf.S3Encryption.Key, s.encryption)
	}
	return store, err
}
