package namenode

import (
	"strings"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

type (
	call   = hdfswire.Call[*caller]
	method = hdfswire.Method[*caller]
)

// unsupported lists, by feature, the calls that get an exception which names it.
var unsupported = map[string]string{
	"snapshots": `allowSnapshot disallowSnapshot createSnapshot deleteSnapshot renameSnapshot getSnapshotDiffReport
		getSnapshotDiffReportListing getSnapshotListing`,
	"ACLs":             `setAcl getAclStatus modifyAclEntries removeAclEntries removeDefaultAcl removeAcl`,
	"quotas":           `setQuota`,
	"symbolic links":   `createSymlink getLinkTarget`,
	"storage policies": `setStoragePolicy unsetStoragePolicy getStoragePolicy satisfyStoragePolicy`,
	"erasure coding": `setErasureCodingPolicy unsetErasureCodingPolicy addErasureCodingPolicies removeErasureCodingPolicy
		enableErasureCodingPolicy disableErasureCodingPolicy getECTopologyResultForPolicies`,
	"encryption zones":  `createEncryptionZone listEncryptionZones reencryptEncryptionZone listReencryptionStatus`,
	"delegation tokens": `renewDelegationToken cancelDelegationToken`,
	"centralized caching": `addCacheDirective modifyCacheDirective removeCacheDirective listCacheDirectives
		addCachePool modifyCachePool removeCachePool listCachePools`,
	"inotify": `getCurrentEditLogTxid getEditsFromTxid`,
}

// absent lists the calls whose true answer is always "none", which is an empty reply.
const absent = `msync getEZForPath getErasureCodingPolicy getErasureCodingPolicies getErasureCodingCodecs getDelegationToken
	getDataEncryptionKey getSnapshottableDirListing getStoragePolicies getSlowDatanodeReport`

func (s *server) clientService() *hdfswire.Service[*caller] {
	methods := map[string]method{
		"getFileInfo":           hdfswire.Handle(s.getFileInfo).Quick(),
		"getFileLinkInfo":       hdfswire.Handle(s.getFileInfo).Quick(),
		"getListing":            hdfswire.Handle(s.getListing),
		"getLocatedFileInfo":    hdfswire.Handle(s.getLocatedFileInfo),
		"getBlockLocations":     hdfswire.Handle(s.getBlockLocations),
		"getContentSummary":     hdfswire.Handle(s.getContentSummary),
		"getQuotaUsage":         hdfswire.Handle(s.getQuotaUsage),
		"getPreferredBlockSize": hdfswire.Handle(s.getPreferredBlockSize).Quick(),
		"isFileClosed":          hdfswire.Handle(s.isFileClosed).Quick(),
		"checkAccess":           hdfswire.Handle(s.checkAccess).Quick(),
		"getXAttrs":             hdfswire.Handle(s.getXAttrs).Quick(),
		"listXAttrs":            hdfswire.Handle(s.getXAttrs).Quick(),

		"mkdirs":         hdfswire.Handle(s.mkdirs),
		"delete":         hdfswire.Handle(s.delete),
		"rename":         hdfswire.Handle(s.rename),
		"rename2":        hdfswire.Handle(s.rename2),
		"concat":         hdfswire.Handle(s.concat),
		"setPermission":  hdfswire.Handle(s.setPermission),
		"setOwner":       hdfswire.Handle(s.setOwner),
		"setTimes":       hdfswire.Handle(s.setTimes),
		"setReplication": hdfswire.Handle(s.setReplication),
		"setXAttr":       hdfswire.Handle(s.setXAttr),
		"removeXAttr":    hdfswire.Handle(s.removeXAttr),

		"create":                 hdfswire.Handle(s.create),
		"append":                 hdfswire.Handle(s.append),
		"addBlock":               hdfswire.Handle(s.addBlock),
		"abandonBlock":           hdfswire.Handle(s.abandonBlock),
		"getAdditionalDatanode":  hdfswire.Handle(s.getAdditionalDatanode),
		"updateBlockForPipeline": hdfswire.Handle(s.updateBlockForPipeline),
		"updatePipeline":         hdfswire.Handle(s.updatePipeline),
		"fsync":                  hdfswire.Handle(s.fsync),
		"complete":               hdfswire.Handle(s.complete),
		"truncate":               hdfswire.Handle(s.truncate),
		"renewLease":             hdfswire.Handle(s.renewLease).Quick(),
		"recoverLease":           hdfswire.Handle(s.recoverLease),
		"reportBadBlocks":        hdfswire.Handle(s.reportBadBlocks),

		"getServerDefaults":         hdfswire.Handle(s.getServerDefaults).Quick(),
		"getFsStats":                hdfswire.Handle(s.getFsStats),
		"getFsReplicatedBlockStats": hdfswire.Handle(s.getReplicatedBlockStats),
		"getFsECBlockGroupStats":    hdfswire.Handle(getErasureCodedBlockStats),
		"getDatanodeReport":         hdfswire.Handle(s.getDatanodeReport),
		"getHAServiceState":         hdfswire.Handle(getHAServiceState),
		"setSafeMode":               hdfswire.Handle(s.setSafeModeForClient),
		"refreshNodes":              hdfswire.Handle(asSuperuser(s.refreshNodes)),
		"saveNamespace":             hdfswire.Handle(asSuperuser(s.journal.Checkpoint)),
	}
	for feature, names := range unsupported {
		for name := range strings.FieldsSeq(names) {
			methods[name] = hdfswire.Handle(func(call, *pb.Empty) (*pb.Empty, error) { return nil, notSupported(feature) }).Quick()
		}
	}
	for name := range strings.FieldsSeq(absent) {
		methods[name] = hdfswire.Handle(func(call, *pb.Empty) (*pb.Empty, error) { return &pb.Empty{}, nil }).Quick()
	}
	return &hdfswire.Service[*caller]{Protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol", Methods: methods, Admit: s.admit}
}

func notSupported(feature string) error {
	return hdfswire.Unsupported.Errorf("Millrace's HDFS does not support %s", feature)
}

func asSuperuser(action func() error) func(call, *pb.Empty) (*pb.Empty, error) {
	return func(c call, _ *pb.Empty) (*pb.Empty, error) {
		if err := c.Caller.checkAdmin(); err != nil {
			return nil, err
		}
		return &pb.Empty{}, action()
	}
}
