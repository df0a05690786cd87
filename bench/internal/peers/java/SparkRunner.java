import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/**
 * Runs a job for each line of standard input, "API JOB ARGS... OUT" with tabs between, and answers
 * "nanoseconds N". The jobs share one JVM, so start-up is not counted, and a repeat is warm.
 */
public class SparkRunner {
  /** Spark's default of 200 is far slower on one machine. */
  static final int PARTS = 2 * Runtime.getRuntime().availableProcessors();

  public static void main(String[] unused) throws Exception {
    SparkSession spark = SparkSession.builder()
        .master("local[*]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.log.level", "ERROR")
        .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .config("spark.sql.shuffle.partitions", PARTS)
        .config("spark.hadoop.fs.local.block.size", 128 << 20)
        .config("spark.sql.files.openCostInBytes", 64 << 10) // Packs small files into few tasks.
        .getOrCreate();
    JavaSparkContext sc = new JavaSparkContext(spark.sparkContext());
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try {
      for (String line; (line = requests.readLine()) != null; ) {
        String[] words = line.split("\t");
        String job = words[1], out = words[words.length - 1];
        String[] in = Arrays.copyOfRange(words, 2, words.length - 1);
        long start = System.nanoTime();
        switch (words[0]) {
          case "RDD" -> RddJobs.run(sc, job, in).saveAsTextFile(out);
          case "GraphX" -> IterativeJobs.graphxComponents(sc, in[0]).saveAsTextFile(out);
          case "DataFrame" -> FrameJobs.run(spark, job, in).write().text(out);
          default -> throw new IllegalArgumentException("no API " + words[0]);
        }
        long elapsed = System.nanoTime() - start;
        for (JavaRDD<?> cached : sc.getPersistentRDDs().values()) cached.unpersist(true);
        System.out.println("nanoseconds " + elapsed);
      }
    } finally {
      spark.stop();
    }
  }
}
