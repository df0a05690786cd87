import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.*;
import org.apache.spark.sql.*;

/**
 * Reads every file under DIR/ours with Hadoop or Spark, and writes its records again under
 * DIR/theirs in the ways that they can. The test reads those, and so checks both directions.
 */
public class Interop {
  static final Configuration conf = new Configuration();
  static final CompressionCodecFactory codecs = new CompressionCodecFactory(conf);
  static FileSystem fs;

  public static void main(String[] args) throws Exception {
    fs = FileSystem.getLocal(conf);
    String ours = args[0] + "/ours/", theirs = args[0] + "/theirs/";
    for (FileStatus f : fs.listStatus(new Path(ours + "text"))) {
      recompress(f.getPath(), codecs.getCodec(f.getPath()), theirs + "text/" + f.getPath().getName());
    }
    recompress(new Path(ours + "text/f.gz"), codecs.getCodecByName("bzip2"), theirs + "text/f.bz2");
    for (FileStatus f : fs.listStatus(new Path(ours + "seq"))) {
      copySequenceFile(f, new Path(theirs + "seq/" + f.getPath().getName()));
    }
    try (SparkSession spark = SparkSession.builder().master("local[1]").config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1").config("spark.local.dir", args[0])
        .config("spark.sql.warehouse.dir", args[0] + "/warehouse").config("spark.sql.session.timeZone", "UTC").getOrCreate()) {
      for (FileStatus f : fs.listStatus(new Path(ours + "parquet"))) {
        String codec = f.getPath().getName();
        spark.conf().set("spark.sql.parquet.writeLegacyFormat", codec.equals("gzip"));
        spark.conf().set("spark.sql.parquet.outputTimestampType", codec.equals("zstd") ? "TIMESTAMP_MICROS" : "INT96");
        spark.read().parquet(f.getPath().toString())
            .selectExpr("*", "cast(-N / 100 as decimal(30, 2)) as wide", "cast(N / 100 as decimal(9, 2)) as narrow", "to_date(At) as day")
            .write().option("compression", codec).option("parquet.writer.version", codec.equals("none") ? "v2" : "v1")
            .option("parquet.block.size", 50_000).parquet(theirs + "parquet/" + codec);
      }
      spark.read().option("header", true).option("multiLine", true).option("escape", "\"").csv(ours + "f.csv")
          .write().option("header", true).csv(theirs + "csv");
      spark.read().json(ours + "f.jsonl").write().json(theirs + "jsonl");
    }
  }

  /** One large write gives blocks of several chunks. */
  static void recompress(Path from, CompressionCodec codec, String to) throws IOException {
    try (InputStream in = codecs.getCodec(from).createInputStream(fs.open(from));
        OutputStream out = codec.createOutputStream(fs.create(new Path(to)))) {
      out.write(in.readAllBytes());
    }
  }

  /** Reads in ranges, as tasks would, so that the sync marks are checked too. */
  static void copySequenceFile(FileStatus from, Path to) throws Exception {
    try (SequenceFile.Reader head = new SequenceFile.Reader(conf, SequenceFile.Reader.file(from.getPath()));
        SequenceFile.Writer out = SequenceFile.createWriter(conf, SequenceFile.Writer.file(to),
            SequenceFile.Writer.keyClass(head.getKeyClass()), SequenceFile.Writer.valueClass(head.getValueClass()),
            SequenceFile.Writer.metadata(new SequenceFile.Metadata(new TreeMap<>(Map.of(new Text("a"), new Text("b"))))),
            SequenceFile.Writer.compression(head.getCompressionType(), head.getCompressionCodec()))) {
      long step = Math.max(from.getLen() / 3, 1000);
      for (long at = 0; at < from.getLen(); at += step) {
        var split = new org.apache.hadoop.mapred.FileSplit(from.getPath(), at, step, (String[]) null);
        var in = new org.apache.hadoop.mapred.SequenceFileRecordReader<Writable, Writable>(conf, split);
        Writable key = head.getKeyClass() == NullWritable.class ? NullWritable.get() : in.createKey(), value = in.createValue();
        while (in.next(key, value)) out.append(key, value);
        in.close();
      }
    }
  }
}
