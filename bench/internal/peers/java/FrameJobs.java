import static org.apache.spark.sql.functions.*;

import org.apache.spark.sql.*;
import org.apache.spark.sql.expressions.Window;
import org.apache.spark.sql.expressions.WindowSpec;

/** The workloads on Spark's DataFrame API. Each returns the lines of its output. Schemas are given, never inferred. */
class FrameJobs {
  static final String SALE = "id long, product string, quantity long, cents long, note string";
  static final String RATING = "user long, item long, score long";

  static Dataset<Row> run(SparkSession spark, String job, String[] in) {
    return switch (job) {
      case "wordcount" -> tabbed(spark.read().text(in[0]).select(explode(split(col("value"), " ")).as("word")).groupBy("word").count());
      case "count-lines" -> tabbed(spark.read().text(in[0]).groupBy("value").count());
      case "grep" -> spark.read().text(in[1]).filter(col("value").rlike(in[0]));
      case "sort" -> spark.read().text(in[0]).sort("value");
      case "join" -> tabbed(tsv(spark, in[0], "url string, category string").join(tsv(spark, in[1], "url string, cents long"), "url")
          .groupBy("category").agg(sum("cents").as("total")));
      case "distinct" -> spark.read().text(in[0]).distinct();
      case "struct-keys" -> tabbed(tsv(spark, in[0], "depot string, day long, grams long").groupBy("depot", "day").agg(sum("grams").as("total")));
      case "inverted-index" -> tabbed(tsv(spark, in[0], "document long, text string")
          .select(col("document"), explode(array_distinct(split(col("text"), " "))).as("word"))
          .groupBy("word").agg(concat_ws(",", sort_array(collect_list("document")).cast("array<string>")).as("documents")));
      case "sessions" -> sessions(tsv(spark, in[0], "user string, second long, url string"));
      case "group-by-key" -> tabbed(tsv(spark, in[0], RATING).groupBy("user").agg(sort_array(collect_list("score")).as("scores"))
          .selectExpr("user", "size(scores) AS ratings", "scores[int(size(scores) div 2)] AS median"));
      case "top-k" -> tabbed(tsv(spark, in[0], RATING)
          .withColumn("place", row_number().over(Window.partitionBy("item").orderBy(desc("score"), asc("user"))))
          .filter(col("place").leq(RddJobs.TOP_COUNT)).drop("place"));
      case "csv" -> revenue(spark.read().schema(SALE).option("header", true).csv(in[0]));
      case "jsonl" -> revenue(spark.read().schema(SALE).json(in[0]));
      case "parquet" -> revenue(spark.read().schema(SALE).parquet(in[0]));
      default -> throw new IllegalArgumentException("no DataFrame job " + job);
    };
  }

  static Dataset<Row> sessions(Dataset<Row> clicks) {
    WindowSpec inTime = Window.partitionBy("user").orderBy("second");
    Column startsVisit = col("second").minus(lag("second", 1, 0).over(inTime)).gt(RddJobs.LONGEST_PAUSE);
    return tabbed(clicks.withColumn("starts", startsVisit.cast("int")).withColumn("visit", sum("starts").over(inTime))
        .groupBy("user", "visit").agg(min("second").as("start"), max("second").as("end"), count("*").as("clicks")).drop("visit"));
  }

  static Dataset<Row> revenue(Dataset<Row> sales) {
    return tabbed(sales.groupBy("product").agg(sum(col("quantity").multiply(col("cents"))).as("total")));
  }

  static Dataset<Row> tsv(SparkSession spark, String in, String schema) {
    return spark.read().option("sep", "\t").schema(schema).csv(in);
  }

  static Dataset<Row> tabbed(Dataset<Row> rows) {
    return rows.selectExpr("concat_ws('\\t', " + String.join(", ", rows.columns()) + ")");
  }
}
