package conf

import (
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Settings of the storage clients.
var (
	StorageUser = declare("millrace.dfs.user", "", text,
		"The user that HDFS sees without Kerberos. By default $HADOOP_USER_NAME, else the login name.")
	HomePrefix = declare("dfs.user.home.dir.prefix", "/user", text,
		"The parent of home directories, from which relative HDFS paths start.")
	OutputLease = declare("millrace.output.lease", "60s", duration(time.Second),
		"How long a job's claim on an output in HDFS or S3 may go unrenewed before another job takes it over.")
	IdentitySealed = declare("millrace.dfs.identity.sealed", "false", boolean,
		"Whether storage credentials come from settings alone, and never from the environment. Set at submission, for tasks.")
	TrashInterval = declare("fs.trash.interval", "0", duration(time.Minute),
		"If not 0, `millrace fs -rm` moves files to the trash, to be kept for this many minutes. A namenode's own value comes first.")
	Umask = declare("fs.permissions.umask-mode", "022", umask,
		"The permissions that new HDFS files and directories lack, such as 077.", "dfs.umaskmode")
)

// Settings of the HDFS client.
var (
	SocketTimeout = declare("dfs.client.socket-timeout", "60000", duration(time.Millisecond),
		"How long a namenode, or the next datanode in a pipeline, may be silent, in milliseconds. A client gives a datanode half as long again.", "dfs.socket.timeout")
	NamenodeRetry = declare("millrace.dfs.retry.timeout", "60s", duration(time.Second),
		"How long a call waits for a namenode to restart or fail over. One that has never answered is given a twentieth of it.")
	UseDatanodeHostname = declare("dfs.client.use.datanode.hostname", "false", boolean,
		"Whether datanodes are reached by their names in place of their addresses.")
	Authentication = declare("hadoop.security.authentication", "simple", text,
		"How clients prove who they are to Apache HDFS: simple or kerberos.")
	NamenodePrincipal = declare("dfs.namenode.kerberos.principal", "", text,
		"The namenode's Kerberos principal, such as nn/_HOST@EXAMPLE.COM.")
	TransferProtection = declare("dfs.data.transfer.protection", "", text,
		"What Apache's datanodes demand: authentication, integrity or privacy.")
	RPCProtection = declare("hadoop.rpc.protection", "authentication", list,
		"What Apache's namenode demands with Kerberos: authentication, integrity or privacy. The last two need millrace.dfs.allow.plain.requests.")
	AllowPlainRequests = declare("millrace.dfs.allow.plain.requests", "false", boolean,
		"Whether to use a namenode whose hadoop.rpc.protection asks for signed or encrypted requests, which Millrace cannot send.")
	EncryptTransfer = declare("dfs.encrypt.data.transfer", "false", boolean,
		"Whether Apache's datanodes encrypt what they send and receive.")
	KerberosKeytab = declare("millrace.kerberos.keytab", "", text,
		"A keytab to log in with, in place of the ticket cache.")
	KerberosPrincipal = declare("millrace.kerberos.principal", "", text,
		"The principal whose key in the keytab is used.")
	KerberosCredentials = declare("millrace.kerberos.credentials", "", text,
		"The submitter's key or tickets. Set at submission, for tasks.")
)

// Settings of the S3 client. fs.s3a.bucket.NAME.KEY sets fs.s3a.KEY for one bucket.
var (
	S3Endpoint = declare("fs.s3a.endpoint", "s3.amazonaws.com", text,
		"The service's host name or URL. By default $AWS_ENDPOINT_URL, if that is set.")
	S3Region = declare("fs.s3a.endpoint.region", "", text,
		"The bucket's region. By default $AWS_REGION, else what the service says.")
	S3PathStyle = declare("fs.s3a.path.style.access", "false", boolean,
		"Whether the bucket's name always goes in the path of a request, and not in the host name.")
	S3TLS = declare("fs.s3a.connection.ssl.enabled", "true", boolean,
		"Whether an endpoint that is not a URL is reached by HTTPS.")
	S3AccessKey = declare("fs.s3a.access.key", "", text,
		"The access key. By default $AWS_ACCESS_KEY_ID, else that of $AWS_PROFILE in ~/.aws/credentials.")
	S3SecretKey = declare("fs.s3a.secret.key", "", text,
		"The secret that goes with the access key.")
	S3SessionToken = declare("fs.s3a.session.token", "", text,
		"The token that goes with a temporary access key.")
	S3Provider = declare("fs.s3a.aws.credentials.provider", "", text,
		"Anonymous for a public bucket, or Instance for each host's own role. The names of Hadoop's classes for them also work.")
	S3PartSize = declare("fs.s3a.multipart.size", "8m", size,
		"The size of the first 1,000 parts of an upload, at least 5m. A writer holds up to three parts in memory.")
	S3Attempts = declare("fs.s3a.attempts.maximum", "10", atLeast(1),
		"How many times a request is tried.")
	S3Encryption = declare("fs.s3a.encryption.algorithm", "", text,
		"How the service encrypts new objects, if not by the bucket's default: AES256 or SSE-KMS.", "fs.s3a.server-side-encryption-algorithm")
	S3EncryptionKey = declare("fs.s3a.encryption.key", "", text,
		"The id of the key for SSE-KMS.", "fs.s3a.server-side-encryption.key")
)

// umask reads an octal mask, or the permissions that remain, as in u=rwx,g=rx,o=.
func umask(s string) (fs.FileMode, error) {
	s = strings.TrimSpace(s)
	if mask, err := strconv.ParseUint(s, 8, 9); err == nil {
		return fs.FileMode(mask), nil
	}
	mask := fs.ModePerm
	for clause := range strings.SplitSeq(s, ",") {
		who, what, ok := strings.Cut(clause, "=")
		if !ok || who == "" || strings.Trim(who, "ugoa") != "" || strings.Trim(what, "rwx") != "" {
			return 0, errors.New("want a mask such as 022 or u=rwx,g=rx,o=")
		}
		for bit := range 9 {
			if strings.ContainsAny(who, "a"+"ogu"[bit/3:][:1]) && strings.Contains(what, "xwr"[bit%3:][:1]) {
				mask &^= 1 << bit
			}
		}
	}
	return mask, nil
}

var (
	camelHump = regexp.MustCompile(`([a-z])([A-Z])`)
	// A word may have a prefix, as PGPASSWORD and authtoken do. "tokens" are counted, not kept secret.
	secretWord = regexp.MustCompile(`(secret(s|[a-z]*key)?|pass(word|wd|phrase)s?|credentials?|token|(access|encryption|account|api|private)[._-]?keys?)([^a-z]|$)`)
	// These end a key that is about a secret. To mask its 3 or its comma would garble every log.
	aboutSecret = regexp.MustCompile(`[._-](enabled?|length|size|count|min|max|limit|lifetime|interval|timeout|ms|separator|delimiter|pattern|class|provider)$`)
)

// IsSecret reports whether a key's value must never be shown or logged.
func IsSecret(key string) bool {
	key = strings.ToLower(camelHump.ReplaceAllString(key, "${1}_${2}"))
	return secretWord.MatchString(key) && !aboutSecret.MatchString(key)
}
